// Autocast for simulated devices. `sim` has LibTorch's own lists of CUDA's operators and its cache
// of cast weights, and an HPU has Gaudi's. Boxed kernels spare the compiler a template for each
// operator.
#include <ATen/autocast_mode.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>
#include <deque>
#include <span>

#include "harness/selftest/sim/sim.h"
#include "harness/torch/dispatch/boxed_tensors.h"
#include "reports/base/text.h"

namespace assay::sim {
namespace {

enum class Policy : uint8_t { kLowPrecision, kLowInput, kFloat, kWidest };

bool has_float_tensor(const c10::IValue& value) {
  std::vector<at::Tensor> tensors;
  collect_tensors(value, tensors);
  return std::ranges::count(tensors, at::kFloat, &at::Tensor::scalar_type) > 0;
}

class CastArguments final : public c10::OperatorKernel {
 public:
  CastArguments(at::DeviceType type, Policy policy) : type_(type), policy_(policy) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
                  torch::jit::Stack* stack) const {
    const c10::impl::ExcludeDispatchKeyGuard once(
        at::autocast::get_autocast_dispatch_key_from_device_type(type_));
    auto arguments = std::span(*stack).last(op.schema().arguments().size());
    if (policy_ == Policy::kLowInput) arguments = arguments.first(1);
    // Gaudi's caches no cast (hpu_ops/backend/autocast_helpers.cpp).
    if (type_ == at::kHPU) at::autocast::clear_cache();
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

/// The classes of hpu_ops/autocast_helpers.h, as far as the cases call their operators. Unlike
/// CUDA, it narrows softmax, means and norms, and has no rule for sums and products of elements.
std::optional<Policy> gaudi_policy(const std::string& name) {
  const auto is_among = [&](std::string_view names) { return contains(split(names, ' '), name); };
  if (is_among("batch_norm group_norm instance_norm layer_norm")) return Policy::kLowInput;
  if (is_among("addmm baddbmm bmm conv1d conv2d conv3d dot dropout leaky_relu linear log_softmax "
               "matmul mean mm mul mv scaled_dot_product_attention softmax"))
    return Policy::kLowPrecision;
  if (is_among("binary_cross_entropy_with_logits cross_entropy_loss div embedding exp l1_loss log "
               "logsumexp mse_loss nll_loss pow reciprocal rsqrt softplus"))
    return Policy::kFloat;
  return is_among("add addcmul cat stack sub") ? std::optional(Policy::kWidest) : std::nullopt;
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
  if (type == at::kHPU) {
    auto& dispatcher = c10::Dispatcher::singleton();
    for (const auto& name : dispatcher.getAllOpNames()) {
      const auto policy =
          name.name.starts_with("aten::") ? gaudi_policy(name.name.substr(6)) : std::nullopt;
      if (policy && !dispatcher.findSchemaOrThrow(name.name.c_str(), name.overload_name.c_str())
                         .schema()
                         .is_mutable())
        install(*policy, {toString(name).c_str()});
    }
    return;
  }
#define ASSAY_QUOTE(...) #__VA_ARGS__,
  install(Policy::kLowPrecision, {AT_FORALL_LOWER_PRECISION_FP(ASSAY_QUOTE)});
  install(Policy::kFloat, {AT_FORALL_FP32(ASSAY_QUOTE) AT_FORALL_FP32_SET_OPT_DTYPE(ASSAY_QUOTE)});
  install(Policy::kWidest, {AT_FORALL_PROMOTE(ASSAY_QUOTE)});
#undef ASSAY_QUOTE
}

}  // namespace assay::sim
