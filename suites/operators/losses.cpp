// Losses that compare element by element.
#include "fixtures/operators/pointwise.h"

namespace assay::ops {
namespace {

Operator loss(const std::string& name, std::vector<Operand> (*operands)(const Shape&),
              const Options& options, Slope (*formula)(const Point&)) {
  const auto pose = [=](const Setup& s) {
    const auto reduce = reduction_of(s);
    if (reduce == Reduce::kMean && s.a == 0) return Problem();
    auto all = options;
    all["reduction"] = static_cast<int64_t>(reduce);
    return pointwise(name, operands(matrix(s)), all, formula, reduce);
  };
  return {name,
          reductions(),
          {{"", "", "elements"}, 1, true},
          {Values::kOrdinary, Values::kWide, Values::kNonFinite},
          pose};
}

std::vector<Operand> two_tensors(const Shape& shape) {
  return {{"self", shape}, {"target", shape}};
}

std::vector<Operand> with_labels(const Shape& shape) {
  return {{"self", shape}, Operand{"target", shape, Domain::kProbability}.constant()};
}

Slope of_difference(const Approx& value, const Approx& slope) { return {value, {slope, -slope}}; }

/// Quadratic within `width` of the target, and linear outside.
[[gnu::flatten]] Slope huber(const Point& p, double width, double scale) {
  const auto gap = p[0] - p[1];
  const auto slope = min(max(gap, -width), width);
  return of_difference(slope * (gap - (slope * 0.5)) * scale, slope * scale);
}

[[gnu::flatten]] Slope cross_entropy_of_probabilities(const Point& p) {
  const auto& [x, label, weight] = p;
  return {-((label * log(x)) + ((1 - label) * log(1 - x))) * weight,
          {(x - label) / (x * (1 - x)) * weight},
          std::max(1.0, weight.value) / (x.value * (1 - x.value))};
}

[[gnu::flatten]] Slope cross_entropy_of_logits(const Point& p) {
  const auto& [x, label, positive] = p;
  if (std::isinf(x.value)) return {NAN};
  const auto boost = ((positive - 1) * label) + 1;
  const auto surprise = max(-x, 0) + function(std::log1p, exp(-abs(x)));
  return {((1 - label) * x) + (boost * surprise),
          {((((positive * label) + 1) - label) * sigmoid(x)) - (positive * label)}};
}

Operator binary_cross_entropy() {
  auto entry = loss(
      "binary_cross_entropy",
      [](const Shape& shape) {
        auto operands = with_labels(shape);
        operands.front().domain = Domain::kProbability;
        operands.push_back(Operand{"weight", {shape.back()}, Domain::kPositive}.constant());
        return operands;
      },
      {}, cross_entropy_of_probabilities);
  // Anything but a probability is an error.
  entry.values = {Values::kOrdinary};
  return entry;
}

const OperatorRegistration kLosses({
    loss("mse_loss", two_tensors, {},
         [](const Point& p) {
           const auto gap = p[0] - p[1];
           return of_difference(gap * gap, gap * 2);
         }),
    loss("l1_loss", two_tensors, {},
         [](const Point& p) { return of_difference(abs(p[0] - p[1]), sign_of(p[0] - p[1])); }),
    loss("smooth_l1_loss", two_tensors, {{"beta", 0.5}},
         [](const Point& p) { return huber(p, 0.5, 2); }),
    loss("huber_loss", two_tensors, {{"delta", 1.5}},
         [](const Point& p) { return huber(p, 1.5, 1); }),
    loss("kl_div", with_labels, {},
         [](const Point& p) { return Slope{(p[1] * log(p[1])) - (p[1] * p[0]), {-p[1]}}; }),
    binary_cross_entropy(),
    loss(
        "binary_cross_entropy_with_logits",
        [](const Shape& shape) {
          auto operands = with_labels(shape);
          operands.push_back(Operand{"pos_weight", {shape.back()}, Domain::kPositive}.constant());
          return operands;
        },
        {}, cross_entropy_of_logits),
});

}  // namespace
}  // namespace assay::ops
