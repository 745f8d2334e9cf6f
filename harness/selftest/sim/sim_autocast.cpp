// Autocast for simulated devices, from LibTorch's own lists of CUDA's operators and its own cache
// of cast weights. Boxed kernels spare the compiler a template for each of some 130 operators.
#include <ATen/autocast_mode.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>
#include <deque>
#include <span>

#include "harness/selftest/sim/sim.h"

namespace assay::sim {
namespace {

enum class Policy : uint8_t { kLowPrecision, kFloat, kWidest };

bool has_float_tensor(const c10::IValue& value) {
  return value.isTensor() && value.toTensor().scalar_type() == at::kFloat;
}

class CastArguments final : public c10::OperatorKernel {
 public:
  CastArguments(at::DeviceType type, Policy policy) : type_(type), policy_(policy) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
                  torch::jit::Stack* stack) const {
    const c10::impl::ExcludeDispatchKeyGuard once(
        at::autocast::get_autocast_dispatch_key_from_device_type(type_));
    const auto arguments = std::span(*stack).last(op.schema().arguments().size());
    const bool widen =
        policy_ == Policy::kFloat ||
        (policy_ == Policy::kWidest && std::ranges::any_of(arguments, has_float_tensor));
    const auto dtype = widen ? at::kFloat : at::autocast::get_autocast_dtype(type_);
    for (auto& argument : arguments) {
      if (argument.isTensor())
        argument = at::autocast::cached_cast(dtype, argument.toTensor(), type_);
      if (argument.isTensorList())
        argument =
            at::autocast::cached_cast(dtype, at::TensorList(argument.toTensorVector()), type_);
    }
    op.callBoxed(stack);
  }

 private:
  at::DeviceType type_;
  Policy policy_;
};

/// The lists write `softmax, int` for `softmax.int`.
std::string operator_name(std::string entry) {
  std::erase(entry, ' ');
  std::ranges::replace(entry, ',', '.');
  return entry;
}

}  // namespace

void install_autocast(at::DeviceType type) {
  static std::deque<torch::Library> libraries;
  const auto key = at::autocast::get_autocast_dispatch_key_from_device_type(type);
  // Newer releases have this fallback already, and refuse a second.
  if (!c10::Dispatcher::singleton().hasBackendFallbackForDispatchKey(key)) {
    libraries.emplace_back(torch::Library::IMPL, "_", key, __FILE__, __LINE__)
        .fallback(torch::CppFunction::makeFallthrough());
  }
  auto& aten = libraries.emplace_back(torch::Library::IMPL, "aten", key, __FILE__, __LINE__);
  const auto install = [&](Policy policy, std::initializer_list<const char*> entries) {
    for (const char* entry : entries) {
      aten.impl(operator_name(entry).c_str(), torch::CppFunction::makeFromBoxedFunctor(
                                                  std::make_unique<CastArguments>(type, policy)));
    }
  };
#define ASSAY_QUOTE(...) #__VA_ARGS__,
  install(Policy::kLowPrecision, {AT_FORALL_LOWER_PRECISION_FP(ASSAY_QUOTE)});
  install(Policy::kFloat, {AT_FORALL_FP32(ASSAY_QUOTE) AT_FORALL_FP32_SET_OPT_DTYPE(ASSAY_QUOTE)});
  install(Policy::kWidest, {AT_FORALL_PROMOTE(ASSAY_QUOTE)});
#undef ASSAY_QUOTE
}

}  // namespace assay::sim
