// Convolutions, plain and transposed.
#include <fmt/format.h>

#include <algorithm>

#include "fixtures/operators/table.h"
#include "fixtures/operators/terms.h"
#include "fixtures/operators/windows.h"

namespace assay::ops {
namespace {

struct Convolution {
  std::vector<Sliding> dimensions;
  Shape wide;  ///< The image that the windows slide over: the output, if it is transposed.
  bool transposed;
  int64_t batch;
  int64_t groups;
  int64_t inputs;  ///< Channels per group.
  int64_t outputs;

  [[nodiscard]] Shape narrow() const {
    Shape shape;
    shape.reserve(wide.size());
    for (size_t i = 0; i < wide.size(); ++i) shape.push_back(dimensions[i].over(wide[i]).outputs);
    return shape;
  }

  void list(Terms& terms) const {
    std::vector<Windows> each_dimension;
    each_dimension.reserve(wide.size());
    for (size_t i = 0; i < wide.size(); ++i) each_dimension.push_back(dimensions[i].over(wide[i]));
    auto windows = combined(each_dimension);
    if (transposed) {
      std::swap(windows.inputs, windows.outputs);
      for (auto& tap : windows.taps) std::swap(tap.in, tap.out);
    }
    for (int64_t plane = 0; plane < batch * groups * outputs; ++plane) {
      const int64_t channel = plane % (groups * outputs);
      for (int64_t i = 0; i < inputs; ++i) {
        const int64_t source = (plane / outputs * inputs) + i;
        const int64_t filter = transposed
                                   ? (source % (groups * inputs) * outputs) + (plane % outputs)
                                   : (channel * inputs) + i;
        for (const auto& tap : windows.taps) {
          terms.add((plane * windows.outputs) + tap.out, {0, (source * windows.inputs) + tap.in},
                    {1, (filter * windows.kernel) + tap.kernel});
        }
      }
      for (int64_t out = 0; out < windows.outputs && terms.reference().inputs.size() > 2; ++out)
        terms.add((plane * windows.outputs) + out, {2, channel});
    }
  }

  /// Winograd's and Fourier's algorithms are inexact on whole numbers, and share an element's error
  /// out among its neighbours.
  void operator()(Reference& r) const {
    r.whole = false;
    // Towards the wide image, the product for each position of the kernel is added in on its own.
    const int64_t taps = c10::multiply_integers(each(dimensions, &Sliding::kernel));
    sum_of([&](Terms& terms) { list(terms); },
           {1 + (transposed ? taps : 0), {transposed ? 0 : taps}})(r);
    for (auto* result : {&r.output, &r.gradients.at(0), &r.gradients.at(1)})
      share_worst_bound(*result);
  }
};

Sliding sliding_of(const Setup& s, bool last) {
  if (s.is("pointwise")) return {1};
  if (s.is("strided")) return {last ? 2 : 3, 2, last ? 0 : 1};
  if (s.is("dilated")) return {3, 1, 1, last ? 3 : 2};
  // Most windows along the last dimension see nothing but padding.
  if (s.is("narrow")) return {last ? 1 : 3, 3, 2, 2};
  return {3, 1, 1};
}

Problem convolve(const Setup& s, size_t rank, bool transposed) {
  const int64_t groups = s.is("depthwise") ? s.b : s.is("grouped") ? 2 : 1;
  const int64_t inputs = (s.b + groups - 1) / groups;
  const int64_t outputs =
      inputs <= 16 || inputs == 64 ? inputs + (s.is("narrow") ? 5 : 0) : 2 + (inputs % 4);
  Convolution conv{{}, image_of(s.c, rank), transposed, s.a, groups, inputs, outputs};
  Shape leftover;
  for (size_t i = 0; i < rank; ++i) {
    const auto& sliding = conv.dimensions.emplace_back(sliding_of(s, i + 1 == rank));
    auto& length = conv.wide[i];
    length = s.is("narrow") ? (i + 1 == rank ? 1 : 3 * length) : length;
    length += std::max<int64_t>(sliding.span() - 1 - (2 * sliding.padding), 0);
    leftover.push_back((length + (2 * sliding.padding) - sliding.span()) % sliding.stride);
  }
  const auto kernel = each(conv.dimensions, &Sliding::kernel);
  Problem problem{
      fmt::format("conv{}{}d{}", transposed ? "_transpose" : "", rank,
                  transposed && rank > 1 ? ".input" : ""),
      {{"input", with_leading(s.a, groups * inputs, transposed ? conv.narrow() : conv.wide)},
       parameter("weight", transposed ? with_leading(groups * inputs, outputs, kernel)
                                      : with_leading(groups * outputs, inputs, kernel))},
      {{"stride", each(conv.dimensions, &Sliding::stride)},
       {"padding", each(conv.dimensions, &Sliding::padding)},
       {"dilation", each(conv.dimensions, &Sliding::dilation)},
       {"groups", groups}},
      with_leading(s.a, groups * outputs, transposed ? conv.wide : conv.narrow()),
      conv};
  if (transposed) problem.options["output_padding"] = leftover;
  if (!s.is("no_bias")) problem.operands.push_back(parameter("bias", {groups * outputs}));
  problem.spreads = true;
  return problem;
}

const std::vector<std::string> kFewGeometries = {"plain", "strided", "dilated", "grouped"};
const Sizes kLongImages = {{"", "", "positions"}};

const OperatorRegistration kConvolutions(all_by(
    Library::kDnn,
    {
        with_tf32({"conv1d", kFewGeometries, kLongImages, linear_values(),
                   [](const Setup& s) { return convolve(s, 1, false); }}),
        {"conv2d",
         {"plain", "no_bias", "pointwise", "strided", "dilated", "grouped", "depthwise", "narrow"},
         {{"batch", "channels", "positions"}, 1, false, {1, 64, 784}, 64},
         linear_values(),
         [](const Setup& s) { return convolve(s, 2, false); },
         /*crossed=*/true,
         /*tf32=*/true},
        {"conv3d",
         kFewGeometries,
         {},
         linear_values(),
         [](const Setup& s) { return convolve(s, 3, false); }},
        {"conv_transpose2d", kFewGeometries, kLongImages, linear_values(),
         [](const Setup& s) { return convolve(s, 2, true); }},
    }));

}  // namespace
}  // namespace assay::ops
