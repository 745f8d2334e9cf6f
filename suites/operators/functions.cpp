// Library functions, rounding and logic, element by element.
#include <numbers>

#include "fixtures/operators/formulas.h"

namespace assay::ops {
namespace {

/// Of a function that is constant between its jumps.
Slope stepped(double value) { return {value, {0}}; }

/// A quotient that is close to a whole number may be rounded to either side of it.
Approx whole_quotient(const Approx& x, const Approx& y, double (*to_whole)(double)) {
  const auto quotient = x / y;
  const double exact = to_whole(quotient.value);
  if (y.format != nullptr && std::fmod(x.value, y.value) == 0 && std::abs(exact) < 8) return exact;
  const double low = to_whole(quotient.value - quotient.error);
  const double high = to_whole(quotient.value + quotient.error);
  return Approx(exact, std::max(exact - low, high - exact)).rounded(*x.format);
}

Slope truncated_remainder(const Approx& x, const Approx& y) {
  return {std::fmod(x.value, y.value), {1, -whole_quotient(x, y, std::trunc)}};
}

/// It has the sign of the divisor.
Slope floored_remainder(const Approx& x, const Approx& y) {
  const auto rest = held(std::fmod(x.value, y.value), *x.format);
  return {rest.value * y.value < 0 ? rest + y : rest, {1, -whole_quotient(x, y, std::floor)}};
}

Slope floored_quotient(const Approx& x, const Approx& y) {
  return {whole_quotient(x, y, std::floor), {0, 0}};
}

Operator dividing(const std::string& name, const std::string& operation, BinaryFormula formula,
                  const char* mode = nullptr) {
  const auto pose = [=](const Setup& s) {
    auto problem = with_second_operand(operation, s, Domain::kAwayFromZero, -0.75, formula,
                                       mode == nullptr ? "" : "_mode");
    if (mode != nullptr) problem.options["rounding_mode"] = mode;
    return std::move(problem).with(s.is("scalar") ? std::vector{Form::kInPlace} : kTensorForms);
  };
  return {name,
          second_operands(),
          brief_sizes(),
          {Values::kOrdinary, Values::kWhole, Values::kWide},
          pose};
}

Problem two_operands(const Setup& s) {
  const auto shape = matrix(s);
  const auto of = [&](const char* operation, const char* second, Domain domain,
                      const Formula& formula) {
    return pointwise(operation, {{"self", shape, domain}, {second, shape}}, {}, formula)
        .with({Form::kOut});
  };
  if (s.is("atan2")) {
    return of("atan2", "other", Domain::kAwayFromZero, [](const Point& p) {
      const auto squares = (p[0] * p[0]) + (p[1] * p[1]);
      const auto angle = held(std::atan2(p[0].value, p[1].value), *p[0].format);
      return Slope{function([](double v) { return v; }, angle), {p[1] / squares, -p[0] / squares}};
    });
  }
  if (s.is("logaddexp")) {
    return of("logaddexp", "other", Domain::kAny, [](const Point& p) {
      const auto gap = p[0] - p[1];
      return Slope{max(p[0], p[1]) + function(std::log1p, exp(-abs(gap))),
                   {1 / (1 + exp(-gap)), 1 / (1 + exp(gap))}};
    });
  }
  if (s.is("pow"))
    return of("pow.Tensor_Tensor", "exponent", Domain::kPositive,
              [](const Point& p) { return raised(p[0], p[1]); });
  if (s.is("power_of_number")) {
    return pointwise("pow.Scalar", {{"exponent", shape}}, {{"self", 1.25}}, [](const Point& p) {
      const auto slope = raised(1.25, p[0]);
      return Slope{slope.value, {slope.by[1]}};
    });
  }
  return pointwise("rsub.Scalar", {{"self", shape}}, {{"other", 1.5}, {"alpha", 2}},
                   [](const Point& p) { return Slope{1.5 - (p[0] * 2), {-2}}; });
}

Problem clamp_by(const Setup& s) {
  const auto shape = matrix(s);
  if (!s.is("tensors")) {
    const bool below = s.is("clamp_min");
    return pointwise(s.variant, {{"self", shape}}, {{below ? "min" : "max", 1}},
                     [=](const Point& p) {
                       return below ? limited(p[0], 1, HUGE_VAL) : limited(p[0], -HUGE_VAL, 1);
                     })
        .with(kEveryForm);
  }
  // Where the limits cross, the upper one wins.
  const auto formula = [](const Point& p) {
    const auto& [x, low, high] = p;
    const auto value = min(max(x, low), high);
    const auto share = [&](const Approx& one) {
      const bool tied = x.value == low.value || x.value == high.value || low.value == high.value;
      return tied ? Approx(0.5, 0.5) : one.value == value.value ? 1 : 0;
    };
    return Slope{value, {share(x), share(low), share(high)}};
  };
  return pointwise("clamp.Tensor", {{"self", shape}, {"min", shape}, {"max", {s.c}}}, {}, formula)
      .with(kTensorForms);
}

/// The comparisons are with the number 1.
Problem truth(const Setup& s) {
  const std::map<std::string, std::function<bool(double, double)>> relations = {
      {"eq", std::equal_to()},
      {"ne", std::not_equal_to()},
      {"lt", std::less()},
      {"le", std::less_equal()},
      {"gt", std::greater()},
      {"ge", std::greater_equal()},
      {"logical_and", [](double x, double y) { return x != 0 && y != 0; }},
      {"logical_or", [](double x, double y) { return x != 0 || y != 0; }},
      {"logical_xor", [](double x, double y) { return (x != 0) != (y != 0); }},
      {"logical_not", [](double x, double /*y*/) { return x == 0; }}};
  const bool logical = s.variant.starts_with("logical");
  std::vector operands = {Operand{"self", matrix(s)}.constant()};
  if (logical && !s.is("logical_not")) operands.push_back(Operand{"other", {s.c}}.constant());
  auto problem = pointwise(logical ? s.variant : s.variant + ".Scalar", operands,
                           logical ? Options() : Options{{"other", 1}},
                           [=, holds = relations.at(s.variant)](const Point& p) {
                             return Slope{holds(p[0].value, logical ? p[1].value : 1) ? 1.0 : 0.0};
                           });
  problem.output_dtype = at::kBool;
  return std::move(problem).with({Form::kOut});
}

/// It is half of an exponential, which may overflow first.
Approx hyperbolic(double (*exact)(double), const Approx& x) {
  auto result = function(exact, x);
  if (std::exp(std::abs(x.value)) > x.format->accumulator().largest && std::isfinite(result.value))
    result.error = HUGE_VAL;
  return result;
}

Slope signum(const Approx& x) {
  return std::isnan(x.value) ? Slope{undecided()} : stepped(sign_of(x).value);
}

const OperatorRegistration kFunctions(light({
    unary("acos", Domain::kInsideOne, kEveryForm,
          [](auto& x) { return Slope{function(std::acos, x), {-1 / sqrt(1 - (x * x))}}; }),
    unary("asin", Domain::kInsideOne, kEveryForm,
          [](auto& x) { return Slope{function(std::asin, x), {1 / sqrt(1 - (x * x))}}; }),
    unary("atan", Domain::kAny, kEveryForm,
          [](auto& x) { return Slope{function(std::atan, x), {1 / (1 + (x * x))}}; }),
    unary("acosh", Domain::kAboveOne, kTensorForms,
          [](auto& x) { return Slope{function(std::acosh, x), {1 / sqrt((x * x) - 1)}}; }),
    unary("asinh", Domain::kAny, kTensorForms,
          [](auto& x) { return Slope{function(std::asinh, x), {1 / sqrt((x * x) + 1)}}; }),
    unary("atanh", Domain::kInsideOne, kTensorForms,
          [](auto& x) { return Slope{function(std::atanh, x), {1 / (1 - (x * x))}}; }),
    unary("cosh", Domain::kAny, kEveryForm,
          [](auto& x) { return Slope{hyperbolic(std::cosh, x), {hyperbolic(std::sinh, x)}}; }),
    unary("sinh", Domain::kAny, kEveryForm,
          [](auto& x) { return Slope{hyperbolic(std::sinh, x), {hyperbolic(std::cosh, x)}}; }),
    unary("tan", Domain::kInsideOne, kEveryForm,
          [](auto& x) {
            const auto y = function(std::tan, x);
            return Slope{y, {1 + (y * y)}};
          }),
    unary("exp2", Domain::kAny, kTensorForms,
          [](auto& x) {
            const auto y = function(std::exp2, x);
            // The incoming gradient, of up to 2, may be multiplied in first.
            return Slope{y, {y * 2 * (std::numbers::ln2 / 2)}};
          }),
    unary("log2", Domain::kPositive, kEveryForm,
          [](auto& x) { return Slope{function(std::log2, x), {1 / (x * std::numbers::ln2)}}; }),
    unary("log10", Domain::kPositive, kEveryForm,
          [](auto& x) { return Slope{function(std::log10, x), {1 / (x * std::numbers::ln10)}}; }),
    unary("ceil", Domain::kAny, kEveryForm, [](auto& x) { return stepped(std::ceil(x.value)); }),
    unary("floor", Domain::kAny, kEveryForm, [](auto& x) { return stepped(std::floor(x.value)); }),
    unary("round", Domain::kAny, kEveryForm,
          [](auto& x) { return stepped(std::nearbyint(x.value)); }),
    unary("trunc", Domain::kAny, kEveryForm, [](auto& x) { return stepped(std::trunc(x.value)); }),
    unary("frac", Domain::kAny, kEveryForm,
          [](auto& x) { return Slope{x.value - std::trunc(x.value), {1}}; }),
    unary("sign", Domain::kAny, kEveryForm, signum),
    unary("sgn", Domain::kAny, kTensorForms, signum),

    dividing("fmod", "fmod", truncated_remainder),
    dividing("remainder", "remainder", floored_remainder),
    dividing("div_floor", "div", floored_quotient, "floor"),
    dividing(
        "div_trunc", "div",
        [](auto& x, auto& y) { return Slope{whole_quotient(x, y, std::trunc), {0, 0}}; }, "trunc"),
    {"two_operands",
     {"atan2", "logaddexp", "pow", "power_of_number", "rsub"},
     brief_sizes(),
     {Values::kOrdinary, Values::kWhole, Values::kWide},
     two_operands},
    {"clamp_by",
     {"tensors", "clamp_min", "clamp_max"},
     brief_sizes(),
     selection_values(),
     clamp_by},
    {"truth",
     {"eq", "ne", "lt", "le", "gt", "ge", "logical_and", "logical_or", "logical_xor",
      "logical_not"},
     brief_sizes(),
     {Values::kWhole, Values::kExtremes, Values::kNonFinite},
     truth},
}));

}  // namespace
}  // namespace assay::ops
