#include "harness/oracle/batch_norm_reference.h"

namespace assay::reference {

template <class Term>
Expected BatchNormalization::sums(int64_t first, int64_t rows, Term term) const {
  Grid<Sum> totals({channels_}, Sum(*accumulator_));
  const int64_t row_size = channels_ * plane_;
  for (int64_t i = first * row_size; i < (first + rows) * row_size; ++i)
    totals[channel_of(i)] += term(i);
  return totals.map([](const Sum& sum) { return sum.total(); });
}

BatchNormalization::BatchNormalization(const Array& input, at::ScalarType dtype, Array weight,
                                       Array bias, double eps)
    : accumulator_(&accumulator_of(dtype)),
      storage_(&format_of(dtype)),
      input_(input.map([&](double value) { return held(value, *accumulator_); })),
      weight_(std::move(weight)),
      bias_(std::move(bias)),
      eps_(constant(eps, *accumulator_)),
      channels_(input.shape.at(1)),
      plane_(c10::multiply_integers(input.shape.begin() + 2, input.shape.end())) {
  const int64_t rows = input.shape[0];
  mean_ = sums(0, rows, [&](int64_t i) { return input_[i]; }).map([&](const Approx& sum) {
    return sum / count();
  });
  variance_ = sums(0, rows, [&](int64_t i) {
                return centered(i) * centered(i);
              }).map([&](const Approx& sum) {
    // Ranks exchange the inverse standard deviation, and recover the variance from it.
    const auto inverse = 1 / sqrt((sum / count()) + eps_);
    const auto recovered = (1 / (inverse * inverse)) - eps_;
    return Approx(sum.value / count(), recovered.error, accumulator_);
  });
}

void BatchNormalization::use_statistics(const Array& mean, const Array& variance) {
  const auto exact = [&](double value) { return held(value, *accumulator_); };
  mean_ = mean.map(exact);
  variance_ = variance.map(exact);
}

Expected BatchNormalization::output() const {
  Expected gains({channels_});
  for (int64_t c = 0; c < channels_; ++c) gains[c] = invstd(c) * weight_[c];
  auto result = input_;
  for (int64_t i = 0; i < result.size(); ++i) {
    const int64_t c = channel_of(i);
    // Kernels also fold the mean into the bias first. The gain's own error cancels in that form.
    const auto gain = held(gains[c].value, *accumulator_);
    const auto folded =
        (input_[i] * gain) + (bias_[c] - (held(mean_[c].value, *accumulator_) * gain));
    auto value = (centered(i) * gains[c]) + bias_[c];
    value.error += folded.error;
    result[i] = value.rounded(*storage_);
  }
  return result;
}

Expected BatchNormalization::input_gradient(const Array& gradient) const {
  const auto shifts = bias_gradient(gradient, 0, input_.shape[0]).map([&](const Approx& sum) {
    return sum / count();
  });
  auto slopes = weight_gradient(gradient, 0, input_.shape[0]);
  Expected gains({channels_});
  for (int64_t c = 0; c < channels_; ++c) {
    slopes[c] = slopes[c] * invstd(c) / count();
    gains[c] = invstd(c) * weight_[c];
  }
  auto result = input_;
  for (int64_t i = 0; i < result.size(); ++i) {
    const int64_t c = channel_of(i);
    result[i] =
        ((gradient[i] - shifts[c] - (centered(i) * slopes[c])) * gains[c]).rounded(*storage_);
  }
  return result;
}

Expected BatchNormalization::weight_gradient(const Array& gradient, int64_t first,
                                             int64_t count) const {
  auto result = sums(first, count, [&](int64_t i) { return gradient[i] * centered(i); });
  for (int64_t c = 0; c < channels_; ++c) result[c] = result[c] * invstd(c);
  return result;
}

Expected BatchNormalization::bias_gradient(const Array& gradient, int64_t first,
                                           int64_t count) const {
  return sums(first, count, [&](int64_t i) { return Approx(gradient[i]); });
}

Expected BatchNormalization::running_mean(const Array& before, double momentum) const {
  return blended(before, mean_, momentum);
}

Expected BatchNormalization::running_variance(const Array& before, double momentum) const {
  return blended(
      before, variance_.map([&](const Approx& biased) { return biased * count() / (count() - 1); }),
      momentum);
}

Expected BatchNormalization::blended(const Array& before, const Expected& batch,
                                     double momentum) const {
  const auto share = constant(momentum, *accumulator_);
  auto result = batch;
  for (int64_t c = 0; c < channels_; ++c)
    result[c] = ((1 - share) * before[c]) + (share * batch[c]);
  return result;
}

Expected rows_of(const Expected& all, int64_t first, int64_t count) {
  auto shape = all.shape;
  shape[0] = count;
  Expected rows(shape);
  std::copy_n(all.values.begin() + (first * (all.size() / all.shape[0])), rows.size(),
              rows.values.begin());
  return rows;
}

}  // namespace assay::reference
