// Batch normalisation and its gradients, in plain C++.
#pragma once

#include "harness/oracle/grid.h"

namespace assay::reference {

/// Over a whole batch whose channels are in dimension 1.
class BatchNormalization {
 public:
  /// Uses the batch's statistics. `weight` and `bias` have one value per channel.
  BatchNormalization(const Array& input, at::ScalarType dtype, Array weight, Array bias,
                     double eps);

  /// Uses these statistics instead, as in evaluation.
  void use_statistics(const Array& mean, const Array& variance);

  [[nodiscard]] Expected output() const;
  [[nodiscard]] Expected input_gradient(const Array& gradient) const;

  /// What the rows [first, first + count) add to the gradients of weight and bias.
  [[nodiscard]] Expected weight_gradient(const Array& gradient, int64_t first, int64_t count) const;
  [[nodiscard]] Expected bias_gradient(const Array& gradient, int64_t first, int64_t count) const;

  /// The running statistics after this batch.
  [[nodiscard]] Expected running_mean(const Array& before, double momentum) const;
  [[nodiscard]] Expected running_variance(const Array& before, double momentum) const;

 private:
  [[nodiscard]] int64_t channel_of(int64_t index) const { return index / plane_ % channels_; }
  [[nodiscard]] Approx centered(int64_t index) const {
    return input_[index] - mean_[channel_of(index)];
  }
  [[nodiscard]] Approx invstd(int64_t channel) const { return 1 / sqrt(variance_[channel] + eps_); }
  [[nodiscard]] double count() const { return static_cast<double>(input_.shape[0] * plane_); }

  /// Per channel, the sum of `term(index)` over the given rows.
  template <class Term>
  [[nodiscard]] Expected sums(int64_t first, int64_t rows, Term term) const;
  [[nodiscard]] Expected blended(const Array& before, const Expected& batch, double momentum) const;

  const Format* accumulator_;
  const Format* storage_;
  Expected input_;
  Array weight_;
  Array bias_;
  Approx eps_;
  int64_t channels_;
  int64_t plane_;
  Expected mean_;
  Expected variance_;
};

/// The rows [first, first + count) of dimension 0.
Expected rows_of(const Expected& all, int64_t first, int64_t count);

}  // namespace assay::reference
