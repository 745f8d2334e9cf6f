// Convolutions, plain and transposed.
#include <fmt/format.h>

#include <algorithm>

#include "fixtures/operators/convolution_reference.h"
#include "fixtures/operators/table.h"

namespace assay::ops {
namespace {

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
