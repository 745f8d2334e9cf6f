#include "harness/oracle/tiles.h"

#include <ATen/Dispatch.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace assay {
namespace {

constexpr int64_t kShortestPeriod = 3;

int64_t prime_up_to(int64_t number) {
  const auto is_prime = [](int64_t n) {
    for (int64_t divisor = 2; divisor * divisor <= n; ++divisor) {
      if (n % divisor == 0) return false;
    }
    return true;
  };
  while (!is_prime(number)) --number;
  return number;
}

/// Walks a tensor in the order of its memory.
class TileWalk {
 public:
  TileWalk(const at::Tensor& host, const Expected& tile)
      : tile_(tile),
        sizes_(host.sizes().vec()),
        strides_(host.strides().vec()),
        steps_(sizes_.size(), 1),
        order_(sizes_.size()),
        position_(sizes_.size()) {
    for (size_t dim = sizes_.size(); dim-- > 1;) steps_[dim - 1] = steps_[dim] * tile.shape[dim];
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, std::greater(), [&](size_t dim) {
      return sizes_[dim] == 1 ? INT64_MAX : strides_[dim];
    });
  }

  template <class Element>
  void visit(const Element* source, int64_t index, size_t level) {
    if (level == order_.size()) return look_closely(static_cast<double>(*source), tile_[index]);
    const size_t dim = order_[level];
    const bool is_last = level + 1 == order_.size();
    const int64_t size = sizes_[dim];
    const int64_t period = tile_.shape[dim];
    const int64_t stride = strides_[dim];
    const int64_t step = steps_[dim];
    for (int64_t i = 0, own = 0; i < size; ++i, own = own + 1 == period ? 0 : own + 1) {
      const auto& expected = tile_[index + (own * step)];
      // Most elements are nearer than the worst so far.
      if (is_last && std::abs(static_cast<double>(source[i * stride]) - expected.value) <=
                         harmless_ * expected.error)
        continue;
      position_[dim] = i;
      visit(source + (i * stride), index + (own * step), level + 1);
    }
  }

  TileComparison result(int64_t elements) && {
    result_.is_decided =
        std::ranges::any_of(tile_.values, [](const Approx& x) { return std::isfinite(x.error); });
    if (result_.worst.size() != sizes_.size()) result_.worst.assign(sizes_.size(), 0);
    if (wrong_ > 0) {
      const auto& expected = repeated_at(tile_, result_.worst);
      result_.mismatch = fmt::format(
          "{} of {} elements differ; the worst is at {}: expected {}, actual {}, bound {:.3g}",
          wrong_, elements, result_.worst, expected.value, worst_value_, expected.error);
    }
    return std::move(result_);
  }

 private:
  void look_closely(double actual, const Approx& expected) {
    if (!std::isfinite(expected.error) || actual == expected.value ||
        (std::isnan(expected.value) && !std::isfinite(actual)))
      return;
    const double error = std::abs(actual - expected.value);
    const double margin =
        std::isfinite(error) ? std::min(error / expected.error, kInfiniteMargin) : kInfiniteMargin;
    wrong_ += margin > 1 ? 1 : 0;
    if (margin <= result_.margin) return;
    result_.margin = margin;
    result_.worst = position_;
    worst_value_ = actual;
    harmless_ = std::min(margin, 1.0);
  }

  const Expected& tile_;
  Shape sizes_;
  Shape strides_;
  Shape steps_;  ///< The tile's strides.
  std::vector<size_t> order_;
  Shape position_;
  TileComparison result_;
  double harmless_ = 0;
  double worst_value_ = 0;
  int64_t wrong_ = 0;
};

}  // namespace

Shape period_within(Shape shape, int64_t most) {
  const auto elements = [&] {
    return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
  };
  while (elements() > static_cast<double>(most) && !shape.empty()) {
    auto& longest = *std::ranges::max_element(shape);
    if (longest <= kShortestPeriod) break;
    longest = prime_up_to(std::max(kShortestPeriod, longest * 2 / 3));
  }
  return shape;
}

void advance(Shape& position, const Shape& shape) {
  for (size_t dim = shape.size(); dim-- > 0;) {
    if (++position[dim] != shape[dim]) return;
    position[dim] = 0;
  }
}

Array window_of(const Array& tile, const Shape& shape, size_t dim, int64_t start) {
  if (start == 0 && shape == tile.shape) return tile;
  Array window(shape);
  Shape position(shape.size());
  for (double& value : window.values) {
    if (start != 0) position[dim] += start;
    value = repeated_at(tile, position);
    if (start != 0) position[dim] -= start;
    advance(position, shape);
  }
  return window;
}

Array multiplicities(const Shape& shape, const Shape& period, const Shape& dims) {
  Array counts(period, 1);
  Shape position(period.size());
  for (double& count : counts.values) {
    for (const int64_t along : dims) {
      const auto dim = static_cast<size_t>(along);
      const int64_t repeats = (shape[dim] - position[dim] + period[dim] - 1) / period[dim];
      count *= static_cast<double>(repeats);
    }
    advance(position, period);
  }
  return counts;
}

TileComparison compare_repeated(const at::Tensor& host, const Expected& tile) {
  const auto fits = [](int64_t period, int64_t size) {
    return period <= size && (period > 0) == (size > 0);
  };
  if (!std::ranges::equal(tile.shape, host.sizes(), fits))
    return {{kInfiniteMargin, fmt::format("its shape {} is wrong", host.sizes().vec())}, {}, true};
  TileWalk walk(host, tile);
  if (host.numel() > 0) {
    AT_DISPATCH_ALL_TYPES_AND3(at::kHalf, at::kBFloat16, at::kBool, host.scalar_type(),
                               "compare_repeated",
                               [&] { walk.visit(host.const_data_ptr<scalar_t>(), 0, 0); });
  }
  return std::move(walk).result(host.numel());
}

}  // namespace assay
