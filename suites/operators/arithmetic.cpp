// Elementwise arithmetic, comparisons and library functions.
#include <numbers>

#include "fixtures/operators/formulas.h"

namespace assay::ops {
namespace {

constexpr double kScalar = 0.3;

Operator binary(const std::string& name, Domain domain, BinaryFormula formula) {
  const auto pose = [=](const Setup& s) {
    return with_second_operand(name, s, domain, kScalar, formula)
        .with(s.is("plain") || s.is("scalar") ? kEveryForm : kTensorForms);
  };
  Sizes sizes = brief_sizes();
  if (name == "add" || name == "mul") sizes = {{"", "rows", ""}, 1, true};
  return {name, second_operands(), sizes, pointwise_values(), pose};
}

Problem add_scaled(const Setup& s) {
  return pointwise("add.Tensor", {{"self", matrix(s)}, {"other", matrix(s)}}, {{"alpha", -kScalar}},
                   [](const Point& p) { return Slope{p[0] - (p[1] * kScalar), {1, -kScalar}}; })
      .with(kEveryForm);
}

Problem add_product(const Setup& s) {
  return pointwise("addcmul", {{"self", matrix(s)}, {"tensor1", matrix(s)}, {"tensor2", matrix(s)}},
                   {{"value", kScalar}},
                   [](const Point& p) {
                     return Slope{p[0] + (p[1] * kScalar * p[2]),
                                  {1, p[2] * kScalar, p[1] * kScalar}};
                   })
      .with(kEveryForm);
}

Problem add_quotient(const Setup& s) {
  return pointwise("addcdiv",
                   {{"self", matrix(s)},
                    {"tensor1", matrix(s)},
                    {"tensor2", matrix(s), Domain::kAwayFromZero}},
                   {{"value", kScalar}},
                   [](const Point& p) {
                     return Slope{p[0] + (p[1] * kScalar / p[2]),
                                  {1, kScalar / p[2], -(p[1] * kScalar) / (p[2] * p[2])}};
                   })
      .with(kEveryForm);
}

Problem interpolate(const Setup& s) {
  std::vector<Operand> operands = {{"self", matrix(s)}, {"end", matrix(s)}};
  if (s.is("tensor")) {
    operands.push_back({"weight", matrix(s), Domain::kProbability});
    return pointwise("lerp.Tensor", operands, {},
                     [](const Point& p) { return interpolated(p[0], p[1], p[2]); })
        .with(kEveryForm);
  }
  const double weight = s.is("near_start") ? 0.125 : 0.875;
  return pointwise("lerp.Scalar", operands, {{"weight", weight}},
                   [=](const Point& p) { return interpolated(p[0], p[1], weight); })
      .with(kEveryForm);
}

/// Equal operands share the gradient.
Operator extreme(const std::string& name, double sign) {
  const auto formula = [=](const Point& p) {
    const double lead = sign * (p[0].value - p[1].value);
    const double share = lead > 0 ? 1 : lead == 0 ? 0.5 : 0;
    return Slope{lead < 0 ? p[1] : p[0], {share, 1 - share}};
  };
  return {name, {"plain"}, brief_sizes(), selection_values(), [=](const Setup& s) {
            return pointwise(name, {{"self", matrix(s)}, {"other", matrix(s)}}, {}, formula)
                .with({Form::kOut, Form::kForeach});
          }};
}

Problem power(const Setup& s) {
  const std::map<std::string, double> exponents = {
      {"square", 2}, {"cube", 3}, {"fraction", 1.75}, {"negative", -1.5}};
  const double n = exponents.at(s.variant);
  return pointwise("pow.Tensor_Scalar",
                   {{"self", matrix(s), n >= 2 ? Domain::kAny : Domain::kPositive}},
                   {{"exponent", n}}, [=](const Point& p) { return to_the_power(p[0], n); })
      .with(kEveryForm);
}

Problem clamped(const Setup& s) {
  const double low = s.is("above") ? -HUGE_VAL : -0.5;
  const double high = s.is("below") ? HUGE_VAL : 1;
  Options options;
  if (std::isfinite(low)) options["min"] = low;
  if (std::isfinite(high)) options["max"] = high;
  return pointwise("clamp", {{"self", matrix(s)}}, options,
                   [=](const Point& p) { return limited(p[0], low, high); })
      .with(kTensorForms);
}

Operand condition(const char* name, const Shape& shape) {
  return indices(name, shape, 2, at::kBool);
}

Problem chosen(const Setup& s) {
  const auto mask = s.is("row") ? Shape{s.c} : matrix(s);
  return pointwise("where.self",
                   {{"self", matrix(s)}, {"other", matrix(s)}, condition("condition", mask)}, {},
                   [](const Point& p) {
                     return Slope{p[2].value == 1 ? p[0] : p[1], {p[2].value, 1 - p[2].value}};
                   })
      .with({Form::kOut});
}

Problem masked(const Setup& s) {
  const auto mask = s.is("row") ? Shape{s.c} : matrix(s);
  return pointwise(
             "masked_fill.Scalar", {{"self", matrix(s)}, condition("mask", mask)},
             {{"value", -7.5}},
             [](const Point& p) { return p[1].value == 1 ? Slope{-7.5, {0}} : Slope{p[0], {1}}; })
      .with({Form::kInPlace});
}

Problem compared(const Setup& s) {
  const std::map<std::string, std::function<bool(double, double)>> relations = {
      {"eq", std::equal_to()},   {"ne", std::not_equal_to()}, {"lt", std::less()},
      {"le", std::less_equal()}, {"gt", std::greater()},      {"ge", std::greater_equal()}};
  auto problem =
      pointwise(s.variant + ".Tensor",
                {Operand{"self", matrix(s)}.constant(), Operand{"other", matrix(s)}.constant()}, {},
                [holds = relations.at(s.variant)](const Point& p) {
                  return Slope{holds(p[0].value, p[1].value) ? 1.0 : 0.0};
                });
  problem.output_dtype = at::kBool;
  return std::move(problem).with({Form::kOut});
}

Problem classified(const Setup& s) {
  auto problem = pointwise(s.variant, {Operand{"self", matrix(s)}.constant()}, {},
                           [name = s.variant](const Point& p) {
                             const double x = p[0].value;
                             const bool is = name == "isnan"   ? std::isnan(x)
                                             : name == "isinf" ? std::isinf(x)
                                                               : std::isfinite(x);
                             return Slope{is ? 1.0 : 0.0};
                           });
  problem.output_dtype = at::kBool;
  return problem;
}

const OperatorRegistration kArithmetic({
    binary("add", Domain::kAny, [](auto& x, auto& y) { return Slope{x + y, {1, 1}}; }),
    binary("sub", Domain::kAny, [](auto& x, auto& y) { return Slope{x - y, {1, -1}}; }),
    binary("mul", Domain::kAny, [](auto& x, auto& y) { return Slope{x * y, {y, x}}; }),
    binary("div", Domain::kAwayFromZero,
           [](auto& x, auto& y) { return Slope{x / y, {1 / y.rounded(*x.format), -(x / y) / y}}; }),
    {"add_scaled", {"plain"}, brief_sizes(), pointwise_values(), add_scaled},
    {"addcmul", {"plain"}, brief_sizes(), pointwise_values(), add_product},
    {"addcdiv", {"plain"}, brief_sizes(), pointwise_values(), add_quotient},
    {"lerp", {"near_start", "near_end", "tensor"}, brief_sizes(), pointwise_values(), interpolate},
    extreme("maximum", 1),
    extreme("minimum", -1),
    {"pow", {"square", "cube", "fraction", "negative"}, brief_sizes(), pointwise_values(), power},
    {"clamp", {"both", "below", "above"}, brief_sizes(), pointwise_values(), clamped},
    {"where", {"plain", "row"}, brief_sizes(), selection_values(), chosen},
    {"masked_fill", {"plain", "row"}, brief_sizes(), selection_values(), masked},
    {"compare", {"eq", "ne", "lt", "le", "gt", "ge"}, brief_sizes(), selection_values(), compared},
    {"classify",
     {"isfinite", "isnan", "isinf"},
     brief_sizes(),
     {Values::kNonFinite, Values::kExtremes},
     classified},

    unary("neg", Domain::kAny, kEveryForm, [](auto& x) { return Slope{-x, {-1}}; }),
    unary("abs", Domain::kAny, kEveryForm, [](auto& x) { return Slope{abs(x), {sign_of(x)}}; }),
    unary("reciprocal", Domain::kAwayFromZero, kEveryForm,
          [](auto& x) { return Slope{1 / x, {-(1 / x) * (1 / x)}}; }),
    unary("sqrt", Domain::kPositive, kEveryForm,
          [](auto& x) { return Slope{sqrt(x), {1 / (sqrt(x) * 2)}}; }),
    unary("rsqrt", Domain::kPositive, kEveryForm,
          [](auto& x) {
            const auto y = 1 / sqrt(x);
            return Slope{y, {y * y * y * -0.5}};
          }),
    unary("exp", Domain::kAny, kEveryForm, [](auto& x) { return Slope{exp(x), {exp(x)}}; }),
    unary("expm1", Domain::kAny, kEveryForm,
          [](auto& x) {
            const auto y = function(std::expm1, x);
            return Slope{y, {y + 1}};
          }),
    unary("log", Domain::kPositive, kEveryForm, [](auto& x) { return Slope{log(x), {1 / x}}; }),
    unary("log1p", Domain::kPositive, kEveryForm,
          [](auto& x) { return Slope{function(std::log1p, x), {1 / (x + 1)}}; }),
    unary("sin", Domain::kAny, kEveryForm,
          [](auto& x) { return Slope{function(std::sin, x), {function(std::cos, x)}}; }),
    unary("cos", Domain::kAny, kEveryForm,
          [](auto& x) { return Slope{function(std::cos, x), {-function(std::sin, x)}}; }),
    unary("erf", Domain::kAny, kEveryForm,
          [](auto& x) { return Slope{erf(x), {exp(-(x * x)) * (2 * std::numbers::inv_sqrtpi)}}; }),
});

}  // namespace
}  // namespace assay::ops
