// Layers that are made of several steps: gates, rotary embeddings and weight normalisation.
#include "fixtures/operators/table.h"
#include "fixtures/operators/tape.h"

namespace assay::ops {
namespace {

/// The second half of each row gates the first.
Problem gated(const Setup& s) {
  const bool swish = s.is("swiglu");
  const auto formula = [=](Tape& tape) {
    for (int64_t out = 0; out < s.a * s.b * s.c; ++out) {
      const int64_t first = (out / s.c * 2 * s.c) + (out % s.c);
      const auto gate = tape.input(0, first + s.c);
      tape.output(out, tape.input(0, first) * (swish ? gate * sigmoid(gate) : sigmoid(gate)));
    }
  };
  Problem problem{"glu", {{"self", {s.a, s.b, 2 * s.c}}}, {}, {s.a, s.b, s.c}, by_formula(formula)};
  if (!swish) return problem;
  problem.composition = [](const auto& x) {
    const auto halves = x[0].chunk(2, -1);
    return std::vector{halves[0] * at::silu(halves[1])};
  };
  return problem;
}

/// As models write it: the angles are made in fp32, from positions that 16 bits do not hold.
std::vector<at::Tensor> rotate(const std::vector<at::Tensor>& operands, bool as_complex) {
  const auto& x = operands[0];
  const auto wide = x.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
  const auto angles = at::outer(operands[1].to(wide), operands[2]);
  if (as_complex) {
    const auto pairs = at::view_as_complex(
        x.to(wide).clone(at::MemoryFormat::Contiguous).unflatten(-1, {angles.size(1), 2}));
    return {at::view_as_real(pairs * at::polar(at::ones_like(angles), angles))
                .flatten(-2)
                .to(x.dtype())};
  }
  const auto both = at::cat({angles, angles}, -1);
  const auto halves = x.chunk(2, -1);
  return {(x * both.cos().to(x.dtype())) +
          (at::cat({-halves[1], halves[0]}, -1) * both.sin().to(x.dtype()))};
}

/// `a` heads, `b` positions, and `c` pairs in each.
Problem rotary(const Setup& s) {
  const bool as_complex = s.is("complex");
  const auto formula = [=](Tape& tape) {
    const auto& r = tape.reference();
    for (int64_t pair = 0; pair < s.a * s.b * s.c; ++pair) {
      const auto angle =
          held(r.accumulator.round(r.inputs[1][pair / s.c % s.b] * r.inputs[2][pair % s.c]),
               r.accumulator);
      const Var cosine{function(std::cos, angle)};
      const Var sine{function(std::sin, angle)};
      const int64_t first = as_complex ? 2 * pair : (pair / s.c * 2 * s.c) + (pair % s.c);
      const int64_t second = first + (as_complex ? 1 : s.c);
      const auto x = tape.input(0, first);
      const auto y = tape.input(0, second);
      tape.output(first, (x * cosine) - (y * sine));
      tape.output(second, (y * cosine) + (x * sine));
    }
  };
  const Shape shape = {s.a, s.b, 2 * s.c};
  const auto frequency = [=](int64_t i) {
    return std::pow(500000, -static_cast<double>(i) / static_cast<double>(s.c));
  };
  auto problem = composed(
      {{"self", shape},
       indices("positions", {s.b}, 131072),
       listed("frequencies", {s.c}, at::kFloat, frequency)},
      shape, [=](const auto& x) { return rotate(x, as_complex); }, by_formula(formula));
  problem.optional = as_complex;
  return problem;
}

/// Each slice along the first or the last dimension gets the norm that `g` gives.
Problem weight_norm(const Setup& s) {
  const bool first = s.is("first");
  const int64_t slices = first ? s.a : s.c;
  const int64_t length = s.a * s.b * s.c / slices;
  const auto formula = [=](Tape& tape) {
    for (int64_t slice = 0; slice < slices; ++slice) {
      const int64_t start = first ? slice * length : slice;
      const int64_t step = first ? 1 : slices;
      const auto elements = tape.inputs(0, start, length, step);
      const auto factor = tape.input(1, slice) / norm(elements, 2);
      for (int64_t i = 0; const auto& x : elements) tape.output(start + (step * i++), x * factor);
    }
  };
  return {"_weight_norm",
          {{"v", {s.a, s.b, s.c}}, {"g", first ? Shape{s.a, 1, 1} : Shape{1, 1, s.c}}},
          {{"dim", first ? 0 : 2}},
          {s.a, s.b, s.c},
          by_formula(formula)};
}

const OperatorRegistration kLayers(light({
    {"gate",
     {"glu", "swiglu"},
     {.own = {{"small", {2, 3, 7}}, {"tail", {2, 5, 67}}, {"empty", {0, 3, 5}}}},
     {Values::kOrdinary, Values::kWide},
     gated},
    {"rotary",
     {"halves", "complex"},
     {.own = {{"head64", {2, 3, 32}}, {"head128", {3, 9, 64}}, {"head256", {1, 5, 128}}}},
     {Values::kOrdinary},
     rotary},
    {"weight_norm",
     {"first", "last"},
     {.own = {{"small", {2, 3, 7}}, {"tail", {5, 9, 35}}}},
     {Values::kOrdinary, Values::kWide},
     weight_norm},
}));

}  // namespace
}  // namespace assay::ops
