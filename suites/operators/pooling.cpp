// Pooling and resizing.
#include <fmt/format.h>

#include <algorithm>

#include "fixtures/operators/table.h"
#include "fixtures/operators/terms.h"
#include "fixtures/operators/windows.h"

namespace assay::ops {
namespace {

void list_weighted(Terms& terms, const Windows& windows, int64_t planes) {
  for (int64_t plane = 0; plane < planes; ++plane) {
    for (const auto& tap : windows.taps)
      terms.add((plane * windows.outputs) + tap.out, {0, (plane * windows.inputs) + tap.in},
                tap.weight);
  }
}

/// The first of equal maxima gets the gradient, and a NaN beats everything.
void list_maxima(Terms& terms, const Windows& windows, int64_t planes) {
  for (int64_t plane = 0; plane < planes; ++plane) {
    std::vector<int64_t> best(static_cast<size_t>(windows.outputs), -1);
    for (const auto& tap : windows.taps) {
      auto& winner = best[static_cast<size_t>(tap.out)];
      const int64_t in = (plane * windows.inputs) + tap.in;
      const double value = terms.value({0, in});
      if (winner < 0 || value > terms.value({0, winner}) || std::isnan(value)) winner = in;
    }
    for (int64_t out = 0; const int64_t winner : best)
      terms.add((plane * windows.outputs) + out++, {0, winner});
  }
}

/// `along` gives the windows of one dimension from its number and length. Each window's share of
/// the gradient is rounded, and added in on its own.
Problem windowed(std::string operation, const Setup& s, const Shape& image, Options options,
                 const std::function<Windows(size_t, int64_t)>& along,
                 const PartialRoundings& roundings = {0, {PartialRoundings::kEveryTermTwice}}) {
  std::vector<Windows> dimensions;
  Shape output;
  for (size_t i = 0; i < image.size(); ++i)
    output.push_back(dimensions.emplace_back(along(i, image[i])).outputs);
  const auto list = operation.find("max") == std::string::npos ? list_weighted : list_maxima;
  return {std::move(operation),
          {{"self", with_leading(s.a, s.b, image)}},
          std::move(options),
          with_leading(s.a, s.b, output),
          sum_of([=](Terms& terms) { list(terms, combined(dimensions), s.a * s.b); }, roundings)};
}

/// Weighs each tap by 1 over `count(out, taps of that output)`.
Windows averaged(Windows windows, const std::function<int64_t(int64_t, int64_t)>& count) {
  std::vector<int64_t> taps(static_cast<size_t>(windows.outputs));
  for (const auto& tap : windows.taps) ++taps[static_cast<size_t>(tap.out)];
  for (auto& tap : windows.taps)
    tap.weight = 1 / static_cast<double>(count(tap.out, taps[static_cast<size_t>(tap.out)]));
  return windows;
}

Problem pool(const Setup& s, const std::string& kind, size_t rank) {
  Sliding sliding{3, 2, 1, s.is("dilated") ? 2 : 1, s.is("ceil_mode")};
  if (s.is("plain")) sliding = {2, 2};
  auto image = image_of(s.c, rank);
  for (auto& length : image) length += sliding.span() - 1;
  const std::vector all(rank, sliding);
  Options options = {{"kernel_size", each(all, &Sliding::kernel)},
                     {"stride", each(all, &Sliding::stride)},
                     {"padding", each(all, &Sliding::padding)},
                     {"ceil_mode", sliding.ceil_mode}};
  const bool counts_padding = !s.is("padding_not_counted");
  if (kind == "max") options["dilation"] = each(all, &Sliding::dilation);
  if (kind == "avg") options["count_include_pad"] = counts_padding;
  return windowed(fmt::format("{}_pool{}d", kind, rank), s, image, options,
                  [=](size_t /*dimension*/, int64_t length) {
                    return averaged(sliding.over(length), [&](int64_t out, int64_t taps) {
                      const int64_t room = length + (2 * sliding.padding) - (out * sliding.stride);
                      return counts_padding ? std::min(sliding.kernel, room) : taps;
                    });
                  });
}

Problem adaptive_pool(const Setup& s, const std::string& kind) {
  const auto outputs = s.is("global") ? Shape{1, 1} : Shape{2, 3};
  return windowed(
      fmt::format("adaptive_{}_pool2d", kind), s, image_of(s.c, 2), {{"output_size", outputs}},
      [&](size_t dimension, int64_t length) {
        const int64_t count = outputs[dimension];
        Windows windows{{}, count, length};
        for (int64_t out = 0; out < count; ++out) {
          for (int64_t in = out * length / count; in * count < (out + 1) * length; ++in)
            windows.taps.push_back({out, in, 0});
        }
        return averaged(windows, [](int64_t /*out*/, int64_t taps) { return taps; });
      },
      // The sum may be divided by the height and by the width in turn. For channels-last gradients,
      // CUDA multiplies by the product of their reciprocals, all in the tensor's dtype.
      kind == "avg" ? PartialRoundings{2, {PartialRoundings::kEveryTermFourTimes}}
                    : PartialRoundings{0, {PartialRoundings::kEveryTermTwice}});
}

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

const std::vector<std::string> kAverages = {"plain", "overlapping", "padding_not_counted",
                                            "ceil_mode"};
const std::vector<std::string> kMaxima = {"plain", "overlapping", "dilated", "ceil_mode"};

const OperatorRegistration kPooling({
    {"avg_pool2d",
     kAverages,
     {},
     linear_values(),
     [](const Setup& s) { return pool(s, "avg", 2); }},
    {"avg_pool3d", kAverages, brief_sizes(), linear_values(),
     [](const Setup& s) { return pool(s, "avg", 3); }},
    {"max_pool1d", kMaxima, brief_sizes(), selection_values(),
     [](const Setup& s) { return pool(s, "max", 1); }},
    {"max_pool2d",
     kMaxima,
     {.production = {1, 64, 3136}, .repeats = 64},
     selection_values(),
     [](const Setup& s) { return pool(s, "max", 2); }},
    {"max_pool3d", kMaxima, brief_sizes(), selection_values(),
     [](const Setup& s) { return pool(s, "max", 3); }},
    {"adaptive_avg_pool2d",
     {"global", "uneven"},
     {{"", "", "positions"}, 2},
     linear_values(),
     [](const Setup& s) { return adaptive_pool(s, "avg"); }},
    {"adaptive_max_pool2d",
     {"global", "uneven"},
     {},
     selection_values(),
     [](const Setup& s) { return adaptive_pool(s, "max"); }},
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

}  // namespace
}  // namespace assay::ops
