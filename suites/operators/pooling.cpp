// Pooling.
#include <fmt/format.h>

#include <algorithm>

#include "fixtures/operators/windowed.h"

namespace assay::ops {
namespace {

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

Problem adaptive_pool(const Setup& s, const std::string& kind, size_t rank = 2) {
  auto outputs = s.is("global") ? Shape{1, 1, 1} : Shape{2, 3, 2};
  outputs.resize(rank);
  return windowed(
      fmt::format("adaptive_{}_pool{}d", kind, rank), s, image_of(s.c, rank),
      {{"output_size", outputs}},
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
      kind == "avg"
          ? PartialRoundings{static_cast<int64_t>(rank), {PartialRoundings::kEveryTermFourTimes}}
          : PartialRoundings{0, {PartialRoundings::kEveryTermTwice}});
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
});

const OperatorRegistration kFurtherPooling(light({
    {"avg_pool1d", kAverages, brief_sizes(), linear_values(),
     [](const Setup& s) { return pool(s, "avg", 1); }},
    {"adaptive_avg_pool1d",
     {"global", "uneven"},
     brief_sizes(),
     linear_values(),
     [](const Setup& s) { return adaptive_pool(s, "avg", 1); }},
    {"adaptive_avg_pool3d",
     {"global", "uneven"},
     brief_sizes(),
     linear_values(),
     [](const Setup& s) { return adaptive_pool(s, "avg", 3); }},
}));

}  // namespace
}  // namespace assay::ops
