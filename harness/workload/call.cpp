#include "harness/workload/call.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "reports/base/lists.h"

namespace assay::workload {
namespace {

/// An id spells out no longer shape.
constexpr size_t kMostSpeltDimensions = 6;

template <class Spec, class AnyCall>
std::vector<Spec*> tensors_of(AnyCall& call) {
  std::vector<Spec*> all;
  for (auto& argument : call.arguments) {
    if (argument.tensor) all.push_back(&*argument.tensor);
    if (!argument.list) continue;
    for (auto& member : *argument.list) {
      if (member.tensor) all.push_back(&*member.tensor);
    }
  }
  return all;
}

bool is_row_major(const TensorSpec& tensor) {
  int64_t stride = 1;
  for (size_t dim = tensor.shape.size(); dim-- > 0; stride *= tensor.shape[dim]) {
    if (tensor.strides[dim] != stride) return false;
  }
  return true;
}

/// Known defects go by ids, and several need this layout.
bool is_channels_last(const TensorSpec* tensor) {
  return tensor->shape.size() >= 4 && tensor->strides[1] == 1 && tensor->shape[1] > 1 &&
         tensor->shape.back() > 1 && tensor->strides.back() > 1;
}

/// Ids are hashes of this text, so what it gives with `for_id` must never change.
class CallText {
 public:
  CallText(const Call& call, bool for_id) : call_(call), for_id_(for_id) {
    for (const auto* tensor : call.tensors()) ++users_[tensor->storage];
  }

  [[nodiscard]] std::string text() const {
    auto parts = transformed(call_.arguments, [&](const Argument& argument) {
      return argument.name + '=' + of_argument(argument);
    });
    if (call_.group) parts.push_back(fmt::format("on {} ranks", call_.group->size));
    const size_t dot = call_.operation.find('.');
    return fmt::format("{}{}({})", call_.name(),
                       dot == std::string::npos ? "" : call_.operation.substr(dot),
                       fmt::join(parts, ", "));
  }

 private:
  [[nodiscard]] std::string of_tensor(const TensorSpec& tensor) const {
    auto text = fmt::format("{}{}", tensor.dtype, tensor.shape);
    if (!is_row_major(tensor)) text += fmt::format(" strides {}", tensor.strides);
    if (users_.at(tensor.storage) > 1) text += fmt::format(" in storage {}", tensor.storage);
    if (tensor.offset != 0) text += fmt::format(" at {}", tensor.offset);
    return tensor.on_host ? text + " on the host" : text;
  }

  [[nodiscard]] std::string of_value(const Value& value) const {
    if (value.tensor) return of_tensor(*value.tensor);
    if (value.integer) return std::to_string(*value.integer);
    if (value.real && is_round(*value.real)) return fmt::format("{:.2f}", *value.real);
    if (value.real) return for_id_ ? "?" : fmt::format("{:.6g}", *value.real);
    if (value.flag) return *value.flag ? "True" : "False";
    return value.word.value_or("None");
  }

  [[nodiscard]] std::string of_argument(const Argument& argument) const {
    if (argument.integers) return fmt::format("{}", *argument.integers);
    if (!argument.list) return of_value(argument);
    const auto members = transformed(*argument.list, [&](const Value& v) { return of_value(v); });
    return fmt::format("[{}]", fmt::join(members, ", "));
  }

  const Call& call_;
  bool for_id_;
  std::map<int, int> users_;
};

/// FNV-1a.
uint32_t hash_of_text(std::string_view text) {
  uint32_t hash = 0x811c9dc5U;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x01000193U;
  return hash;
}

/// The first tensor's that has a floating-point one, if any has.
std::string leading_dtype(const Call& call) {
  auto all = transformed(call.tensors(), &TensorSpec::dtype);
  for (const auto& result : call.results) all.push_back(result.dtype);
  const auto floating = std::ranges::find_if(
      all, [](const std::string& dtype) { return dtype.starts_with("fp") || dtype == "bf16"; });
  if (floating != all.end()) return *floating;
  return all.empty() ? "none" : all.front();
}

}  // namespace

int64_t TensorSpec::elements() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

int64_t TensorSpec::reach() const {
  if (elements() == 0) return offset;
  int64_t last = offset;
  for (size_t dim = 0; dim < shape.size(); ++dim) last += (shape[dim] - 1) * strides[dim];
  return last + 1;
}

std::string Call::name() const {
  const size_t start = operation.rfind(':') + 1;
  return operation.substr(start, operation.find('.') - start) + (backward ? "_backward" : "");
}

const Argument* Call::find(std::string_view argument) const {
  const auto found = std::ranges::find(arguments, argument, &Argument::name);
  return found == arguments.end() ? nullptr : &*found;
}

std::vector<const TensorSpec*> Call::tensors() const { return tensors_of<const TensorSpec>(*this); }

std::vector<TensorSpec*> Call::tensors() { return tensors_of<TensorSpec>(*this); }

int64_t Call::kept_bytes() const {
  int64_t digits = 0;
  for (const auto* tensor : tensors()) digits += tensor->bytes ? std::ssize(*tensor->bytes) : 0;
  return digits / 2;
}

const std::map<std::string, int64_t, std::less<>>& dtype_sizes() {
  static const std::map<std::string, int64_t, std::less<>> kSizes = {
      {"bool", 1},  {"uint8", 1},    {"int8", 1},     {"int16", 2},     {"int32", 4},
      {"int64", 8}, {"uint64", 8},   {"fp16", 2},     {"bf16", 2},      {"fp32", 4},
      {"fp64", 8},  {"fp8_e4m3", 1}, {"fp8_e5m2", 1}, {"complex64", 8}, {"complex128", 16}};
  return kSizes;
}

bool is_round(double number) { return std::abs(number) <= 16 && std::fmod(number, 0.25) == 0; }

bool takes_a_word(std::string_view argument) {
  constexpr std::array<std::string_view, 11> kModes = {
      "UPLO", "approximate", "driver", "interpolation", "mode", "norm",
      "ord",  "padding",     "reduce", "rounding_mode", "side"};
  return contains(kModes, argument);
}

bool is_forbidden(std::string_view operation) {
  constexpr std::array<std::string_view, 4> kNames = {"aten::from_file", "aten::save",
                                                      "aten::_print", "aten::warn"};
  return contains(kNames, operation.substr(0, operation.find('.')));
}

std::string describe(const Call& call) { return CallText(call, /*for_id=*/false).text(); }

std::string id_of(const Call& call) {
  constexpr size_t kMostShapes = 3;
  std::vector<std::vector<int64_t>> shapes;
  for (const auto* tensor : call.tensors()) shapes.push_back(tensor->shape);
  if (shapes.empty() && !call.results.empty()) shapes.push_back(call.results.front().shape);
  std::erase_if(shapes,
                [](const auto& own) { return own.empty() || own.size() > kMostSpeltDimensions; });
  shapes.erase(std::ranges::unique(shapes).begin(), shapes.end());
  shapes.resize(std::min(shapes.size(), kMostShapes));

  auto name = call.name();
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  auto id = fmt::format("workload.{}/{}/", name, leading_dtype(call));
  if (std::ranges::any_of(call.tensors(), is_channels_last)) id += "channels_last_";
  for (const auto& shape : shapes) id += fmt::format("{}_", fmt::join(shape, "x"));
  return id + fmt::format("{:08x}", hash_of_text(CallText(call, /*for_id=*/true).text()));
}

}  // namespace assay::workload
