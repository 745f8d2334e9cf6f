// Activation functions.
#include <numbers>

#include "fixtures/operators/formulas.h"

namespace assay::ops {
namespace {

Approx softplus(const Approx& x) {
  // Two library functions, one after the other.
  const auto exact = [](double v) { return v > 40 ? v : std::log1p(std::exp(v)); };
  auto result = function(exact, x);
  result.error *= 2;
  return result;
}

Problem gelu(const Setup& s) {
  const bool exact = s.is("erf");
  return pointwise("gelu", {{"self", matrix(s)}}, {{"approximate", exact ? "none" : "tanh"}},
                   [=](const Point& p) { return exact ? gelu_by_erf(p[0]) : gelu_by_tanh(p[0]); })
      .with(kTensorForms);
}

Problem leaky_relu(const Setup& s) {
  constexpr double kSlope = 0.2;
  return pointwise("leaky_relu", {{"self", matrix(s)}}, {{"negative_slope", kSlope}},
                   [](const Point& p) {
                     return p[0].value > 0 ? Slope{p[0], {1}} : Slope{p[0] * kSlope, {kSlope}};
                   })
      .with(kTensorForms);
}

Problem elu(const Setup& s) {
  constexpr double kAlpha = 1.5;
  return pointwise("elu", {{"self", matrix(s)}}, {{"alpha", kAlpha}},
                   [](const Point& p) {
                     const auto& x = p[0];
                     return x.value > 0 ? Slope{x, {1}}
                                        : Slope{(exp(x) - 1) * kAlpha, {exp(x) * kAlpha}};
                   })
      .with(kTensorForms);
}

Problem soft_plus(const Setup& s) {
  const double beta = s.is("plain") ? 1 : 2;
  const double threshold = s.is("plain") ? 20 : 3;
  return pointwise("softplus", {{"self", matrix(s)}}, {{"beta", beta}, {"threshold", threshold}},
                   [=](const Point& p) {
                     const auto& x = p[0];
                     if (x.value * beta > threshold) return Slope{x, {1}};
                     return Slope{softplus(x * beta) / beta, {sigmoid(x * beta)}};
                   })
      .with({Form::kOut});
}

Slope hard_sigmoid(const Approx& x) {
  const auto inside = limited(x, -3, 3);
  return {(inside.value + 3) / 6,
          {inside.by[0].value == 0 ? 0 : inside.by[0].rounded(*x.format) / 6}};
}

const OperatorRegistration kActivations({
    unary("relu", Domain::kAny, {Form::kInPlace},
          [](auto& x) { return x.value <= 0 ? Slope{0, {0}} : Slope{x, {1}}; }),
    {"gelu",
     {"erf", "tanh"},
     {.brief = true, .production = {1, 3, 16384}, .repeats = 2048, .giant = true},
     pointwise_values(),
     gelu},
    {"leaky_relu", {"plain"}, brief_sizes(), pointwise_values(), leaky_relu},
    {"elu", {"plain"}, brief_sizes(), pointwise_values(), elu},
    {"softplus", {"plain", "steep"}, brief_sizes(), pointwise_values(), soft_plus},
    unary("tanh", Domain::kAny, kTensorForms,
          [](auto& x) { return Slope{tanh(x), {1 - (tanh(x) * tanh(x))}}; }),
    unary("sigmoid", Domain::kAny, kTensorForms,
          [](auto& x) { return Slope{sigmoid(x), {sigmoid(x) * (1 - sigmoid(x))}}; }),
    unary("log_sigmoid", Domain::kAny, {},
          [](auto& x) { return Slope{-softplus(-x), {either(sigmoid(-x), 1 - sigmoid(x))}}; }),
    unary("silu", Domain::kAny, kTensorForms,
          [](auto& x) {
            const auto gate = sigmoid(x);
            return Slope{x * gate, {gate * (1 + (x * (1 - gate)))}};
          }),
    unary("mish", Domain::kAny, kTensorForms,
          [](auto& x) {
            const auto gate = tanh(softplus(x));
            return Slope{x * gate, {gate + (x * sigmoid(x) * (1 - (gate * gate)))}};
          }),
    unary("hardtanh", Domain::kAny, kTensorForms, [](auto& x) { return limited(x, -1, 1); }),
    {"hardsigmoid",
     {"plain"},
     brief_sizes(),
     pointwise_values(),
     [](const Setup& s) {
       return unary("hardsigmoid", Domain::kAny, kTensorForms, hard_sigmoid)
           .pose(s)
           .once_differentiable();
     }},
    unary("hardswish", Domain::kAny, kTensorForms,
          [](auto& x) {
            const auto gate = hard_sigmoid(x);
            return Slope{x * (limited(x, -3, 3).value + 3) / 6, {gate.value + (x * gate.by[0])}};
          }),
});

}  // namespace
}  // namespace assay::ops
