#include "harness/torch/training/batch_norm_steps.h"

#include <ATen/OpMathType.h>

#include <vector>

namespace assay::batch_norm_formulas {
namespace {

Tensor widened(const Tensor& tensor) { return tensor.to(at::toOpMathType(tensor.scalar_type())); }

std::vector<int64_t> all_but_channels(const Tensor& input) {
  std::vector<int64_t> dims = {0};
  for (int64_t dim = 2; dim < input.dim(); ++dim) dims.push_back(dim);
  return dims;
}

/// One value per channel, shaped to broadcast over `input`.
Tensor along(const Tensor& input, const Tensor& per_channel) {
  std::vector<int64_t> shape(static_cast<size_t>(input.dim()), 1);
  shape[1] = -1;
  return per_channel.reshape(shape);
}

Tensor centered(const Tensor& input, const Tensor& mean) {
  return widened(input) - along(input, mean);
}

Tensor gain(const Tensor& invstd, const Optional& weight) {
  const auto factor = weight.value_or(Tensor());
  return factor.defined() ? invstd * factor : invstd;
}

void blend(const Optional& running, const Tensor& batch, double momentum) {
  if (running && running->defined())
    running->copy_(((1 - momentum) * widened(*running)) + (momentum * batch));
}

}  // namespace

std::tuple<Tensor, Tensor> stats(const Tensor& input, double eps) {
  const auto dims = all_but_channels(input);
  const auto mean = widened(input).mean(dims);
  return {mean, (centered(input, mean).square().mean(dims) + eps).rsqrt()};
}

std::tuple<Tensor, Tensor> gather_stats_with_counts(const Tensor& /*input*/, const Tensor& means,
                                                    const Tensor& invstds,
                                                    const Optional& running_mean,
                                                    const Optional& running_var, double momentum,
                                                    double eps, const Tensor& counts) {
  const auto weights = counts.to(means.scalar_type()).unsqueeze(1);
  const auto total = weights.sum();
  const auto mean = (weights * means).sum(0) / total;
  const auto variances = invstds.square().reciprocal() - eps;
  const auto variance = (weights * (variances + (means - mean).square())).sum(0) / total;
  blend(running_mean, mean, momentum);
  blend(running_var, variance * total / (total - 1), momentum);
  return {mean, (variance + eps).rsqrt()};
}

Tensor elemt(const Tensor& input, const Optional& weight, const Optional& bias, const Tensor& mean,
             const Tensor& invstd, double /*eps*/) {
  auto output = centered(input, mean) * along(input, gain(invstd, weight));
  if (bias && bias->defined()) output += along(input, *bias);
  return output.to(input.scalar_type());
}

std::tuple<Tensor, Tensor, Tensor, Tensor> backward_reduce(
    const Tensor& gradient, const Tensor& input, const Tensor& mean, const Tensor& invstd,
    const Optional& weight, bool /*for_input*/, bool /*for_weight*/, bool /*for_bias*/) {
  const auto dims = all_but_channels(input);
  const auto sum_dy = widened(gradient).sum(dims);
  const auto sum_dy_xmu = (widened(gradient) * centered(input, mean)).sum(dims);
  if (!weight || !weight->defined()) return {sum_dy, sum_dy_xmu, {}, {}};
  const auto dtype = weight->scalar_type();
  return {sum_dy, sum_dy_xmu, (sum_dy_xmu * invstd).to(dtype), sum_dy.clone().to(dtype)};
}

Tensor backward_elemt(const Tensor& gradient, const Tensor& input, const Tensor& mean,
                      const Tensor& invstd, const Optional& weight, const Tensor& sum_dy,
                      const Tensor& sum_dy_xmu, const Tensor& counts) {
  const auto total = counts.sum().to(mean.scalar_type());
  const auto projection =
      centered(input, mean) * along(input, invstd.square() * sum_dy_xmu / total);
  const auto result = (widened(gradient) - along(input, sum_dy / total) - projection) *
                      along(input, gain(invstd, weight));
  return result.to(input.scalar_type());
}

}  // namespace assay::batch_norm_formulas
