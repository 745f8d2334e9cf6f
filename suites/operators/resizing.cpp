// Resizing, padding and unfolding of images.
#include <fmt/format.h>

#include <algorithm>

#include "fixtures/operators/aten_call.h"
#include "fixtures/operators/matrices.h"
#include "fixtures/operators/windowed.h"
#include "harness/torch/dispatch/gradients.h"
#include "harness/worker/api/case.h"

namespace assay::ops {
namespace {

/// Doubling puts every source position on a quarter, which any format holds.
Problem upsample(const Setup& s, bool linear) {
  const bool corners = s.is("align_corners");
  const auto image = image_of(s.c, 2);
  const auto doubled = [=](int64_t length) { return (2 * length) - (corners ? 1 : 0); };
  Options options = {{"output_size", Shape{doubled(image[0]), doubled(image[1])}}};
  if (linear) options["align_corners"] = corners;
  const auto along = [=](size_t /*dimension*/, int64_t length) {
    Windows windows{{}, doubled(length), length};
    for (int64_t out = 0; out < windows.outputs; ++out) {
      const double source = std::max((static_cast<double>(out) / 2) - (corners ? 0 : 0.25), 0.0);
      const double beyond = linear ? source - std::floor(source) : 0;
      const int64_t in = linear ? static_cast<int64_t>(source) : out / 2;
      windows.taps.push_back({out, in, 0, 1 - beyond});
      if (beyond > 0) windows.taps.push_back({out, std::min(in + 1, length - 1), 0, beyond});
    }
    return windows;
  };
  auto problem =
      windowed(linear ? "upsample_bilinear2d" : "upsample_nearest2d", s, image, options, along);
  // A weight of 0 meets an infinity.
  problem.spreads = linear;
  return problem;
}

/// Keys' cubic kernel, with PyTorch's coefficient.
double cubic_weight(double distance) {
  constexpr double kA = -0.75;
  const double d = std::abs(distance);
  return d <= 1 ? ((((kA + 2) * d) - (kA + 3)) * d * d) + 1 : kA * (d - 1) * (d - 2) * (d - 2);
}

/// `reach` is 0 for the nearest element, 1 for a line through two, and 2 for a cubic through four.
Windows resized(int64_t length, double scale, int64_t reach, bool centred) {
  Windows windows{{}, static_cast<int64_t>(static_cast<double>(length) * scale), length};
  for (int64_t out = 0; out < windows.outputs; ++out) {
    const double place = (static_cast<double>(out) + (centred ? 0.5 : 0)) * (1 / scale);
    const double source = std::max(place - 0.5, reach == 1 ? 0.0 : -1.0);
    const auto below = static_cast<int64_t>(std::floor(source));
    if (reach == 0)
      windows.taps.push_back({out, std::min(static_cast<int64_t>(place), length - 1), 0});
    for (int64_t in = below + 1 - reach; in <= below + reach; ++in) {
      const double distance = source - static_cast<double>(in);
      windows.taps.push_back({out, std::clamp<int64_t>(in, 0, length - 1), 0,
                              reach == 1 ? 1 - std::abs(distance) : cubic_weight(distance)});
    }
  }
  return windows;
}

/// The reciprocals of the scale factors are 5/8 and 5/4, so every source position is exact in fp32.
Problem resize(const Setup& s) {
  const auto operation =
      s.variant.starts_with("nearest_exact") ? "_upsample_" + s.variant : "upsample_" + s.variant;
  const auto rank = static_cast<size_t>(s.variant[s.variant.size() - 2] - '0');
  const int64_t reach = s.variant.starts_with("nearest") ? 0 : s.is("bicubic2d") ? 2 : 1;
  std::vector<double> scales(rank, 0.8);
  scales.back() = 1.6;
  auto image = image_of(s.c, rank);
  for (auto& length : image) length += 2;
  Options options = {{"scale_factors", scales}};
  if (reach > 0) options["align_corners"] = false;
  // Kernels may keep each dimension's weights and partial results in the tensor's dtype.
  const PartialRoundings roundings = {reach == 0 ? 0 : 3 * std::ssize(image),
                                      {PartialRoundings::kEveryTermFourTimes}};
  auto problem = windowed(
      operation + ".vec", s, image, options,
      [&](size_t dimension, int64_t length) {
        return resized(length, scales[dimension], reach, operation.find("upsample_nearest") != 0);
      },
      roundings);
  problem.operands[0].name = "input";
  return problem;
}

// At any scale factor the gradient is the transpose of what the forward pass does, and the weights
// of each result add up to 1.
void resize_gradient(Context& ctx, const std::string& operation) {
  const bool flat = operation.ends_with("1d");
  const auto weights_of = [&](int64_t length, double scale) {
    Problem problem{operation + ".vec",
                    {{"input"}},
                    {{"scale_factors", flat ? std::vector{scale} : std::vector{scale, scale}}}};
    if (operation.find("nearest") == std::string::npos) problem.options["align_corners"] = false;
    return [=](const at::Tensor& input) {
      return call_problem(problem,
                          {input.view(flat ? Shape{1, -1, length} : Shape{1, -1, length, length})})
          .front()
          .flatten(2)
          .squeeze(0);
    };
  };
  // Each channel has a 1 at one position.
  const auto units = [&](const char* name, int64_t channels, int64_t positions) {
    Array values({channels, positions});
    for (int64_t i = 0; i < std::min(channels, positions); ++i) values[(i * positions) + i] = 1;
    return ctx.input(name, values, at::kFloat);
  };
  for (const auto& [length, scale] : std::vector<std::pair<int64_t, double>>{
           {2, 1.4}, {2, 2.3}, {3, 1.2}, {3, 0.7}, {5, 1.4}, {7, 0.3}, {7, 1.1}, {6, 1.7}}) {
    const auto part = ctx.during(fmt::format("{} elements by {}", length, scale));
    const auto resize = weights_of(length, scale);
    const int64_t inputs = flat ? length : length * length;
    const auto weights = to_array(resize(units("input", inputs, inputs)));
    const int64_t outputs = weights.shape[1];
    const auto input = ctx.input("input", Array({outputs, inputs}), at::kFloat).requires_grad_();
    const auto gradient =
        gradients_of({resize(input)}, {input}, {units("gradient", outputs, outputs)}).front();

    // A position under 8 is rounded a few times in each dimension, and so is each weight.
    constexpr double kWeightError = 64 * 0x1p-24;
    Array totals({outputs});
    for (int64_t i = 0; i < weights.size(); ++i) totals[i % outputs] += weights[i];
    ctx.expect_close("sum of the weights", totals, Expected({outputs}, {1, kWeightError}));
    // Kernels have short cuts for these sizes.
    ctx.expect_close(outputs % inputs == 0 ? "gradient at a multiple of the size" : "gradient",
                     gradient,
                     transposed(weights).map([](double x) { return Approx(x, kWeightError); }));
  }
}
ASSAY_CASE(operators, resize_gradient)
    .over(Axis<std::string>("mode", {{"nearest1d", "upsample_nearest1d"},
                                     {"nearest2d", "upsample_nearest2d"},
                                     {"nearest_exact1d", "_upsample_nearest_exact1d"},
                                     {"nearest_exact2d", "_upsample_nearest_exact2d"},
                                     {"linear1d", "upsample_linear1d"},
                                     {"bilinear2d", "upsample_bilinear2d"},
                                     {"bicubic2d", "upsample_bicubic2d"},
                                     {"bilinear2d_antialiased", "_upsample_bilinear2d_aa"},
                                     {"bicubic2d_antialiased", "_upsample_bicubic2d_aa"}}))
    .from(Level::kStandard);

Problem pad_image(const Setup& s) {
  const auto rank = static_cast<size_t>(s.variant[s.variant.size() - 2] - '0');
  const bool reflects = s.variant.starts_with("reflection");
  auto image = image_of(s.c, rank);
  Shape padding;
  for (auto& length : image) {
    length += 2;
    padding.insert(padding.end(), {2, 1});
  }
  return windowed(s.variant, s, image, {{"padding", padding}},
                  [&](size_t /*dimension*/, int64_t length) {
                    Windows windows{{}, length + 3, length};
                    for (int64_t out = 0; out < windows.outputs; ++out) {
                      const int64_t edge = std::clamp<int64_t>(out - 2, 0, length - 1);
                      windows.taps.push_back({out, reflects ? (2 * edge) - (out - 2) : edge, 0});
                    }
                    return windows;
                  });
}

/// `im2col` lays each window out as a column, and `col2im` adds the columns up again.
Problem columns(const Setup& s) {
  const std::vector<Sliding> sliding = {{3, 2, 1}, {2, 1, 0, 2}};
  auto image = image_of(s.c, 2);
  image[1] += 2;
  const auto windows = combined({sliding[0].over(image[0]), sliding[1].over(image[1])});
  const bool folds = s.is("col2im");
  const auto list = [=](Terms& terms) {
    for (int64_t plane = 0; plane < s.a * s.b; ++plane) {
      for (const auto& tap : windows.taps) {
        const int64_t pixel = (plane * windows.inputs) + tap.in;
        const int64_t cell = (((plane * windows.kernel) + tap.kernel) * windows.outputs) + tap.out;
        terms.add(folds ? pixel : cell, {0, folds ? cell : pixel});
      }
    }
  };
  const auto images = with_leading(s.a, s.b, image);
  const Shape cells = {s.a, s.b * windows.kernel, windows.outputs};
  Problem problem{s.variant,
                  {{"self", folds ? cells : images}},
                  {{"kernel_size", each(sliding, &Sliding::kernel)},
                   {"dilation", each(sliding, &Sliding::dilation)},
                   {"padding", each(sliding, &Sliding::padding)},
                   {"stride", each(sliding, &Sliding::stride)}},
                  folds ? images : cells,
                  sum_of(list, {PartialRoundings::kEveryTerm, {PartialRoundings::kEveryTerm}})};
  if (folds) problem.options["output_size"] = image;
  return problem;
}

const OperatorRegistration kDoubling({
    {"upsample_nearest2d",
     {"plain"},
     {},
     selection_values(),
     [](const Setup& s) { return upsample(s, false); }},
    {"upsample_bilinear2d",
     {"plain", "align_corners"},
     {},
     linear_values(),
     [](const Setup& s) { return upsample(s, true); }},
});

/// The last has positions that 16 bits do not hold.
const Sizes kImages = {.own = {{"small", {2, 3, 7}},
                               {"tail", {2, 19, 21}},
                               {"single", {1, 6, 35}},
                               {"empty", {0, 3, 5}},
                               {"long_positions", {1, 2, 2311}}}};

const OperatorRegistration kResizing(light({
    {"resize",
     {"nearest2d", "bilinear2d", "bicubic2d", "nearest_exact2d", "nearest1d", "linear1d",
      "nearest3d", "trilinear3d"},
     kImages,
     {Values::kOrdinary},
     resize},
    {"pad_image",
     {"reflection_pad1d", "reflection_pad3d", "replication_pad1d", "replication_pad3d"},
     kImages,
     {Values::kOrdinary, Values::kNonFinite},
     pad_image},
    {"columns", {"im2col", "col2im"}, kImages, selection_values(), columns},

}));

}  // namespace
}  // namespace assay::ops
