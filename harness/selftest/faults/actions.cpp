#include "harness/selftest/faults/actions.h"

#include <algorithm>
#include <atomic>

#include "harness/oracle/grid.h"

namespace assay::injection {

Tensor mapped(const Tensor& tensor, const std::function<double(double)>& function) {
  return to_tensor(to_array(tensor).map(function), tensor.scalar_type()).to(tensor.device());
}

Tensor truncated(const Tensor& tensor, int bits) {
  return mapped(tensor, [bits](double x) {
    if (x == 0 || !std::isfinite(x)) return x;
    const int last_place = std::ilogb(x) - bits + 1;
    return std::ldexp(std::trunc(std::ldexp(x, -last_place)), last_place);
  });
}

Tensor last_element(Tensor tensor) {
  while (tensor.dim() > 0) tensor = tensor.select(0, -1);
  return tensor;
}

void flip_bit(const Tensor& tensor, int bit) {
  const auto element = last_element(tensor.variable_data());
  const auto host = element.cpu().clone();
  static_cast<uint8_t*>(host.mutable_data_ptr())[bit / 8] ^=
      static_cast<uint8_t>(1U << static_cast<unsigned>(bit % 8));
  element.copy_(host);
}

FaultAction forces(const char* argument, double value) {
  return [=](Call& call) { call.set(argument, value); };
}

FaultAction scales(const char* argument, double factor) {
  return [=](Call& call) { call.set(argument, call.number(argument) * factor); };
}

FaultAction drops(const char* argument) {
  return [=](Call& call) { call.drop(argument); };
}

FaultAction skews(double share) {
  return [=](Call& call) {
    const auto results = call.run();
    if (!results.empty()) results.front().variable_data().mul_(1 + share);
  };
}

FaultAction skips_tail(const char* argument) {
  return [=](Call& call) {
    std::vector<std::pair<Tensor, Tensor>> kept;
    for (const auto& tensor : call.tensors(argument)) {
      if (tensor.numel() > 16 && tensor.numel() % 16 != 0)
        kept.emplace_back(last_element(tensor.variable_data()), last_element(tensor).clone());
    }
    call.run();
    for (const auto& [element, value] : kept) element.copy_(value);
  };
}

FaultAction leaves(const char* argument, int first) {
  return [=](Call& call) {
    int index = 0;
    call.replace(argument,
                 [&](const Tensor& tensor) { return index++ >= first ? tensor.clone() : tensor; });
  };
}

FaultAction reads_with(const char* argument, const std::function<Tensor(const Tensor&)>& function) {
  return [=](Call& call) { call.replace(argument, function); };
}

FaultAction reads_ten_bits(const char* argument) {
  return reads_with(argument, [](const Tensor& tensor) {
    return tensor.scalar_type() == at::kFloat ? truncated(tensor, 11) : tensor;
  });
}

FaultAction carries_in_bf16(const char* argument) {
  return reads_with(argument, [](const Tensor& sent) { return sent.copy_(truncated(sent, 8)); });
}

FaultAction ignores_strides(const char* argument) {
  return reads_with(argument, [](const Tensor& tensor) {
    return tensor.as_strided(tensor.sizes(), at::empty(tensor.sizes()).strides());
  });
}

FaultAction overlooks(const char* argument, bool (*is_missed)(double)) {
  return reads_with(argument, [=](const Tensor& tensor) {
    const bool any = std::ranges::any_of(to_array(tensor).values, is_missed);
    return any ? mapped(tensor, [=](double x) { return is_missed(x) ? 0 : x; }) : tensor;
  });
}

FaultAction corrupts(const char* argument) {
  return [=](Call& call) { flip_bit(call.tensors(argument).back(), 0); };
}

FaultAction miscounts(const char* argument) {
  return [=](Call& call) { last_element(call.tensors(argument).back().variable_data()).add_(1); };
}

FaultAction swaps_first_two(const char* argument) {
  return [=](Call& call) {
    auto tensors = call.tensors(argument);
    if (tensors.size() > 1) std::swap(tensors[0], tensors[1]);
    call.replace(argument,
                 [next = tensors.begin()](const Tensor& /*tensor*/) mutable { return *next++; });
  };
}

FaultAction in_dtype(at::ScalarType dtype, const char* argument, const FaultAction& action) {
  return [=](Call& call) {
    if (call.tensor(argument).scalar_type() == dtype) action(call);
  };
}

FaultAction on_call(int number, const FaultAction& action) {
  return [=, calls = std::make_shared<std::atomic<int>>()](Call& call) {
    if (++*calls == number) action(call);
  };
}

void flips_low_bit(Call& call) { flip_bit(call.run().front(), 0); }

}  // namespace assay::injection
