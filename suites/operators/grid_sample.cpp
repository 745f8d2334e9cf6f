// Sampling images at given points.
#include <algorithm>

#include "fixtures/operators/table.h"
#include "fixtures/operators/tape.h"
#include "harness/oracle/compare.h"

namespace assay::ops {
namespace {

/// Operand 0 has the images, and operand 1 the points, from -1 to 1 across an image.
struct GridSampler {
  enum Padding : uint8_t { kZeros, kBorder, kReflection };

  Shape images;
  int64_t points;
  Padding padding;
  bool corners;
  bool nearest;

  /// The points are such that every step here is exact in fp32.
  [[nodiscard]] Var coordinate(const Var& point, int64_t length) const {
    const auto last = static_cast<double>(length - 1);
    const double half = (last + (corners ? 0 : 1)) / 2;
    double place = (last / 2) + (point.x.value * half);
    double slope = half;
    if (padding == kReflection && std::abs(point.x.value) > 1) {
      place = (last / 2) + ((std::copysign(2, point.x.value) - point.x.value) * half);
      slope = -half;
    }
    if (padding != kZeros && (place < 0 || place > last)) slope = 0;
    return derived(held(padding == kZeros ? place : std::clamp(place, 0.0, last), *point.x.format),
                   {{point, slope}});
  }

  [[nodiscard]] Var sample(Tape& tape, int64_t plane, const Var& x, const Var& y) const {
    const Var zero{held(0, *x.x.format)};
    const auto pixel = [&](double row, double column) {
      const Shape at = {plane, static_cast<int64_t>(row), static_cast<int64_t>(column)};
      const bool inside = row >= 0 && at[1] < images[2] && column >= 0 && at[2] < images[3];
      return inside ? tape.input(0, index_of(at, {0, images[2], images[3]})) : zero;
    };
    if (nearest) return pixel(std::round(y.x.value), std::round(x.x.value));
    const double top = std::floor(y.x.value);
    const double left = std::floor(x.x.value);
    Vars terms;
    for (const double row : {top, top + 1}) {
      for (const double column : {left, left + 1}) {
        terms.push_back(pixel(row, column) * (row == top ? Var{top + 1} - y : y - Var{top}) *
                        (column == left ? Var{left + 1} - x : x - Var{left}));
      }
    }
    return sum(terms);
  }

  void operator()(Tape& tape) const {
    for (int64_t point = 0; point < images[0] * points; ++point) {
      const auto x = coordinate(tape.input(1, 2 * point), images[3]);
      const auto y = coordinate(tape.input(1, (2 * point) + 1), images[2]);
      for (int64_t channel = 0; channel < images[1]; ++channel) {
        const int64_t plane = (point / points * images[1]) + channel;
        tape.output((plane * points) + (point % points), sample(tape, plane, x, y));
      }
    }
  }
};

Problem sample_grid(const Setup& s) {
  const Shape grid = {s.a, 3, 7, 2};
  const GridSampler sampler{{s.a, s.b, 4, s.c},
                            grid[1] * grid[2],
                            s.is("border")       ? GridSampler::kBorder
                            : s.is("reflection") ? GridSampler::kReflection
                                                 : GridSampler::kZeros,
                            s.is("align_corners"),
                            s.is("nearest")};
  // Odd sixteenths, some outside the image, never lie on a pixel or halfway between two. In an
  // image of up to 7 pixels, even bf16 holds their coordinates.
  const auto points = [=](Random& random) {
    return random.integers(grid, -10, 9).map([](double k) { return ((2 * k) + 1) / 16; });
  };
  return Problem{"grid_sampler_2d",
                 {{"input", sampler.images}, constructed("grid", grid, points)},
                 {{"interpolation_mode", sampler.nearest ? 1 : 0},
                  {"padding_mode", static_cast<int64_t>(sampler.padding)},
                  {"align_corners", sampler.corners}},
                 {s.a, s.b, grid[1], grid[2]},
                 by_formula(sampler)}
      .once_differentiable();
}

const OperatorRegistration kGridSample(light({
    {"grid_sample",
     {"zeros", "border", "reflection", "align_corners", "nearest"},
     {.own = {{"small", {2, 3, 7}},
              {"channels", {1, 19, 5}},
              {"empty", {0, 3, 5}},
              {"long_positions", {1, 2, 2311}}}},
     {Values::kOrdinary},
     sample_grid},
}));

}  // namespace
}  // namespace assay::ops
