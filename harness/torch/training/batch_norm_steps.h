// The five steps of synchronised batch normalisation, with the signatures of ATen's `batch_norm_*`
// operators. Those exist for CUDA and XPU only; these are the same from the formulas.
#pragma once

#include <optional>
#include <tuple>

#include "harness/torch/compat/aten.h"

namespace assay::batch_norm_formulas {

using at::Tensor;
using Optional = std::optional<Tensor>;

/// The mean, and the inverse standard deviation from the biased variance.
std::tuple<Tensor, Tensor> stats(const Tensor& input, double eps);

/// Combines one row of statistics per rank, and updates the running statistics.
std::tuple<Tensor, Tensor> gather_stats_with_counts(const Tensor& input, const Tensor& means,
                                                    const Tensor& invstds,
                                                    const Optional& running_mean,
                                                    const Optional& running_var, double momentum,
                                                    double eps, const Tensor& counts);

Tensor elemt(const Tensor& input, const Optional& weight, const Optional& bias, const Tensor& mean,
             const Tensor& invstd, double eps);

/// The sums of dy and of dy (x - mean), and the gradients of weight and bias.
std::tuple<Tensor, Tensor, Tensor, Tensor> backward_reduce(const Tensor& gradient,
                                                           const Tensor& input, const Tensor& mean,
                                                           const Tensor& invstd,
                                                           const Optional& weight, bool for_input,
                                                           bool for_weight, bool for_bias);

Tensor backward_elemt(const Tensor& gradient, const Tensor& input, const Tensor& mean,
                      const Tensor& invstd, const Optional& weight, const Tensor& sum_dy,
                      const Tensor& sum_dy_xmu, const Tensor& counts);

}  // namespace assay::batch_norm_formulas
