#include "harness/oracle/compare.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace assay {
namespace {

/// Whether an error is sure to be within its bound, and to have no more than this margin. Nearly
/// every element is, and needs no division.
bool is_below(double error, double bound, double margin) {
  return error <= std::min(margin, 1.0) * bound && bound < HUGE_VAL;
}

}  // namespace

double margin_of(double actual, const Approx& expected, NonFinite non_finite) {
  if (!std::isfinite(expected.value)) {
    const bool same =
        actual == expected.value || (std::isnan(actual) && std::isnan(expected.value));
    return same && non_finite == NonFinite::kExpected ? 0 : kInfiniteMargin;
  }
  // A bound that allows everything is no check.
  if (!std::isfinite(actual) || !std::isfinite(expected.error)) return kInfiniteMargin;
  const double error = std::abs(actual - expected.value);
  return error == 0 ? 0 : std::min(error / expected.error, kInfiniteMargin);
}

Shape position_of(int64_t index, const Shape& shape) {
  Shape position(shape.size());
  for (size_t dim = shape.size(); dim-- > 0;) {
    position[dim] = index % shape[dim];
    index /= shape[dim];
  }
  return position;
}

int64_t index_of(const Shape& position, const Shape& shape) {
  int64_t index = 0;
  for (size_t dim = 0; dim < shape.size(); ++dim) index = (index * shape[dim]) + position[dim];
  return index;
}

Shape worst_elements(const Array& actual, const Expected& expected, NonFinite non_finite,
                     size_t most) {
  Shape order(actual.values.size());
  std::iota(order.begin(), order.end(), 0);
  const auto end = order.begin() + static_cast<ptrdiff_t>(std::min(most, order.size()));
  std::ranges::partial_sort(order, end, std::greater(), [&](int64_t i) {
    return margin_of(actual[i], expected[i], non_finite);
  });
  return {order.begin(), end};
}

Comparison compare(const Array& actual, const Expected& expected, NonFinite non_finite) {
  if (actual.shape != expected.shape) {
    return {kInfiniteMargin,
            fmt::format("expected shape {}, actual {}", expected.shape, actual.shape)};
  }
  Comparison result;
  int64_t wrong = 0;
  int64_t worst = 0;
  double worst_error = 0;
  for (int64_t i = 0; i < actual.size(); ++i) {
    if (is_below(std::abs(actual[i] - expected[i].value), expected[i].error, result.margin))
      continue;
    const double margin = margin_of(actual[i], expected[i], non_finite);
    wrong += margin > 1 ? 1 : 0;
    if (margin < result.margin || margin == 0) continue;
    const double error = std::abs(actual[i] - expected[i].value);
    if (margin == result.margin && !(error > worst_error)) continue;
    result.margin = margin;
    worst = i;
    worst_error = error;
  }
  if (wrong == 0) return result;
  const auto& reference = expected[worst];
  const bool refused = !std::isfinite(reference.value) && non_finite == NonFinite::kRefused;
  result.mismatch = fmt::format(
      "{} of {} elements differ; the worst is at {}: expected {}, actual {}, bound {:.3g}{}", wrong,
      actual.size(), position_of(worst, actual.shape), reference.value, actual[worst],
      reference.error, refused ? " (the reference is not finite)" : "");
  return result;
}

}  // namespace assay
