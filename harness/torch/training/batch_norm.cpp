#include "harness/torch/training/batch_norm.h"

#include <ATen/OpMathType.h>
#include <torch/csrc/autograd/custom_function.h>

#include "harness/torch/dispatch/kernels.h"
#include "harness/torch/training/autocast.h"
#include "harness/torch/training/batch_norm_steps.h"

namespace assay {
namespace {

namespace formulas = batch_norm_formulas;
using torch::autograd::AutogradContext;

struct Steps {
  decltype(&formulas::stats) stats;
  decltype(&formulas::gather_stats_with_counts) gather;
  decltype(&formulas::elemt) normalize;
  decltype(&formulas::backward_reduce) backward_reduce;
  decltype(&formulas::backward_elemt) backward;
};

/// The backend's own operators where it has them.
Steps steps_for(const at::Tensor& input) {
  if (has_kernel("aten::batch_norm_stats", input.device())) {
    return {at::batch_norm_stats, at::batch_norm_gather_stats_with_counts, at::batch_norm_elemt,
            at::batch_norm_backward_reduce, at::batch_norm_backward_elemt};
  }
  return {formulas::stats, formulas::gather_stats_with_counts, formulas::elemt,
          formulas::backward_reduce, formulas::backward_elemt};
}

std::optional<at::Tensor> if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? std::optional(tensor) : std::nullopt;
}

/// The operators take contiguous and channels-last tensors.
at::Tensor dense(const at::Tensor& tensor) {
  return tensor.contiguous(tensor.suggest_memory_format());
}

struct Synchronisation : torch::CustomClassHolder {
  explicit Synchronisation(Communicator group) : communicator(std::move(group)) {}
  Communicator communicator;
  at::Tensor running_mean;
  at::Tensor running_var;
  double momentum = 0;
  double eps = 0;
};

struct SyncBatchNormFunction : torch::autograd::Function<SyncBatchNormFunction> {
  static at::Tensor forward(AutogradContext* ctx, const at::Tensor& given,
                            const std::optional<at::Tensor>& weight,
                            const std::optional<at::Tensor>& bias,
                            const c10::intrusive_ptr<Synchronisation>& sync) {
    const Autocast as_given(given.device().type(), std::nullopt);
    const auto input = dense(given);
    const auto steps = steps_for(input);
    const int64_t channels = input.size(1);
    const int64_t count = input.numel() / channels;

    auto local = at::zeros({(2 * channels) + 1},
                           input.options().dtype(at::toOpMathType(input.scalar_type())));
    if (count > 0) {
      const auto [mean, invstd] = steps.stats(input, sync->eps);
      local = at::cat({mean, invstd, at::full({1}, count, mean.options())});
    }
    auto all = sync->communicator.stack(local);
    all = all.index_select(0, all.select(1, -1).nonzero().squeeze(1));
    const auto counts = all.select(1, -1).contiguous();
    const auto [mean, invstd] = steps.gather(
        input, all.narrow(1, 0, channels).contiguous(),
        all.narrow(1, channels, channels).contiguous(), sync->running_mean, sync->running_var,
        sync->momentum, sync->eps, counts.to(sync->running_mean.scalar_type()));

    ctx->save_for_backward(
        {input, weight.value_or(at::Tensor()), mean, invstd, counts.to(at::kInt)});
    ctx->saved_data["sync"] = at::IValue::make_capsule(sync);
    return count > 0 ? steps.normalize(input, weight, bias, mean, invstd, sync->eps)
                     : at::empty_like(input);
  }

  static Tensors backward(AutogradContext* ctx, const Tensors& gradients) {
    const auto saved = ctx->get_saved_variables();
    const auto& [input, weight, mean, invstd, counts] =
        std::tie(saved[0], saved[1], saved[2], saved[3], saved[4]);
    const auto sync =
        c10::static_intrusive_pointer_cast<Synchronisation>(ctx->saved_data["sync"].toCapsule());
    const int64_t channels = input.size(1);
    const bool affine = weight.defined();
    if (input.numel() == 0) {
      sync->communicator.all_reduce(at::zeros({2 * channels}, mean.options())).wait();
      const auto zeros = [&] { return weight.defined() ? at::zeros_like(weight) : at::Tensor(); };
      return {at::zeros_like(input), zeros(), zeros(), {}};
    }
    const auto gradient = dense(gradients.front());
    const auto steps = steps_for(input);
    const auto [sum_dy, sum_dy_xmu, weight_gradient, bias_gradient] = steps.backward_reduce(
        gradient, input, mean, invstd, if_defined(weight), true, affine, affine);
    const auto sums = at::cat({sum_dy, sum_dy_xmu});
    sync->communicator.all_reduce(sums).wait();
    const auto input_gradient = steps.backward(
        gradient, input, mean, invstd, if_defined(affine ? weight.to(mean.scalar_type()) : weight),
        sums.narrow(0, 0, channels), sums.narrow(0, channels, channels), counts);
    return {input_gradient,
            affine ? weight_gradient : at::Tensor(),
            affine ? bias_gradient : at::Tensor(),
            {}};
  }
};

}  // namespace

BatchNorm::BatchNorm(int64_t channels, const BatchNormOptions& options) : options_(options) {
  if (options.affine) {
    add_parameter("weight", at::ones({channels}));
    add_parameter("bias", at::zeros({channels}));
  }
  add_buffer("running_mean", at::zeros({channels}));
  add_buffer("running_var", at::ones({channels}));
  add_buffer("num_batches_tracked", at::zeros({}, at::kLong));
}

at::Tensor BatchNorm::forward(const at::Tensor& input) {
  return at::batch_norm(input, tensor("weight"), tensor("bias"), tensor("running_mean"),
                        tensor("running_var"), is_training(), is_training() ? count_batch() : 0,
                        options_.eps, /*cudnn_enabled=*/true);
}

double BatchNorm::count_batch() const {
  const auto batches = tensor("num_batches_tracked").add_(1);
  return options_.momentum ? *options_.momentum : 1 / batches.item<double>();
}

at::Tensor SyncBatchNorm::forward(const at::Tensor& input) {
  if (!is_training() || communicator_.size() == 1) return BatchNorm::forward(input);
  auto sync = c10::make_intrusive<Synchronisation>(communicator_);
  sync->running_mean = tensor("running_mean");
  sync->running_var = tensor("running_var");
  sync->momentum = count_batch();
  sync->eps = eps();
  return SyncBatchNormFunction::apply(input, if_defined(tensor("weight")),
                                      if_defined(tensor("bias")), sync);
}

ModulePtr convert_sync_batchnorm(ModulePtr module, const Communicator& communicator) {
  if (const auto* layer = dynamic_cast<const BatchNorm*>(module.get()))
    return std::make_shared<SyncBatchNorm>(*layer, communicator);
  for (auto& [name, child] : module->children())
    child = convert_sync_batchnorm(child, communicator);
  return module;
}

}  // namespace assay
