// Operators that copy, join, pad or view elements, all of them exactly.
#include "fixtures/operators/lanes.h"
#include "fixtures/operators/terms.h"

namespace assay::ops {
namespace {

/// Takes an output position to its source's; a coordinate outside the input stands for a zero.
using Source = std::function<Extents(int64_t i, int64_t j, int64_t k)>;

Problem moved(std::string operation, const Setup& s, Options options, const Extents& output,
              const Source& source, const std::optional<Shape>& shape = {}) {
  const auto flat = [=](int64_t out) -> int64_t {
    const auto [i, j, k] =
        source(out / output[2] / output[1], out / output[2] % output[1], out % output[2]);
    return j >= 0 && j < s.b && k >= 0 && k < s.c ? (((i * s.b) + j) * s.c) + k : -1;
  };
  return {std::move(operation),
          {{"self", {s.a, s.b, s.c}}},
          std::move(options),
          shape.value_or(Shape(output.begin(), output.end())),
          copy_of(flat)};
}

Extents in_place(int64_t i, int64_t j, int64_t k) { return {i, j, k}; }

Problem view(const Setup& s) {
  const auto [variant, a, b, c] = s;
  if (s.is("reshape"))
    return moved("reshape", s, {{"shape", Shape{a * c, b}}}, {a, b, c}, in_place, Shape{a * c, b});
  if (s.is("unsqueeze"))
    return moved("unsqueeze", s, {{"dim", 1}}, {a, b, c}, in_place, Shape{a, 1, b, c});
  if (s.is("unflatten"))
    return moved("unflatten.int", s, {{"dim", 2}, {"sizes", Shape{1, c}}}, {a, b, c}, in_place,
                 Shape{a, b, 1, c});
  if (s.is("transpose")) {
    return moved("transpose.int", s, {{"dim0", 1}, {"dim1", 2}}, {a, c, b},
                 [](auto i, auto j, auto k) { return Extents{i, k, j}; });
  }
  if (s.is("permute")) {
    return moved("permute", s, {{"dims", Shape{2, 0, 1}}}, {c, a, b},
                 [](auto i, auto j, auto k) { return Extents{j, k, i}; });
  }
  if (s.is("slice")) {
    return moved("slice.Tensor", s, {{"dim", 2}, {"start", 1}, {"step", 2}}, {a, b, s.c / 2},
                 [](auto i, auto j, auto k) { return Extents{i, j, 1 + (2 * k)}; });
  }
  if (s.is("select")) {
    return moved(
        "select.int", s, {{"dim", 1}, {"index", -1}}, {a, 1, c},
        [=](auto i, auto /*j*/, auto k) { return Extents{i, s.b - 1, k}; }, Shape{a, c});
  }
  if (s.is("unbind")) {
    return moved("unbind.int", s, {{"dim", 1}}, {a, 1, c}, in_place, Shape{a, c});
  }
  if (s.is("split")) {
    return moved("split.Tensor", s, {{"split_size", (c + 2) / 3}, {"dim", 2}}, {a, b, (c + 2) / 3},
                 in_place);
  }
  return moved(
      "expand", s, {{"size", Shape{3, a, b, c}}}, {3 * a, b, c},
      [=](auto i, auto j, auto k) { return Extents{i % s.a, j, k}; }, Shape{3, a, b, c});
}

Problem rearranged(const Setup& s) {
  const Extents same = {s.a, s.b, s.c};
  if (s.is("flip")) {
    return moved("flip", s, {{"dims", Shape{0, 2}}}, same,
                 [=](auto i, auto j, auto k) { return Extents{s.a - 1 - i, j, s.c - 1 - k}; });
  }
  if (s.is("roll")) {
    return moved("roll", s, {{"shifts", Shape{-1, -5}}, {"dims", Shape{1, 2}}}, same,
                 [=](auto i, auto j, auto k) { return Extents{i, (j + 1) % s.b, (k + 5) % s.c}; });
  }
  if (s.is("repeat")) {
    return moved("repeat", s, {{"repeats", Shape{1, 2, 2}}}, {s.a, 2 * s.b, 2 * s.c},
                 [=](auto i, auto j, auto k) { return Extents{i, j % s.b, k % s.c}; });
  }
  return moved("clone", s, {{"memory_format", at::MemoryFormat::Contiguous}}, same, in_place);
}

Problem triangle(const Setup& s) {
  const bool lower = s.is("lower");
  return moved(lower ? "tril" : "triu", s, {{"diagonal", 1}}, {s.a, s.b, s.c},
               [=](auto i, auto j, auto k) {
                 return Extents{i, j, (lower ? k <= j + 1 : k >= j + 1) ? k : -1};
               })
      .with({Form::kInPlace, Form::kOut});
}

Problem padded(const Setup& s) {
  if (s.is("constant")) {
    return moved("constant_pad_nd", s, {{"pad", Shape{2, 1, 0, 3}}}, {s.a, s.b + 3, s.c + 3},
                 [](auto i, auto j, auto k) { return Extents{i, j, k - 2}; });
  }
  const bool reflects = s.is("reflect");
  if (s.a == 0 || s.b < 3 || s.c < 3) return {};
  const auto inside = [=](int64_t at, int64_t length) {
    const int64_t edge = std::clamp<int64_t>(at, 0, length - 1);
    return reflects ? (2 * edge) - at : edge;
  };
  return moved(
      reflects ? "reflection_pad2d" : "replication_pad2d", s, {{"padding", Shape{2, 1, 1, 2}}},
      {s.a, s.b + 3, s.c + 3},
      [=](auto i, auto j, auto k) { return Extents{i, inside(j - 1, s.b), inside(k - 2, s.c)}; });
}

Problem concatenated(const Setup& s) {
  const std::array parts = {Lanes(s), Lanes({s.variant, s.a, s.b, 3})};
  const Lanes whole({s.variant, s.a, s.b, s.c + 3});
  const auto list = [=](Terms& terms) {
    for (int64_t n = 0; n < whole.count; ++n) {
      for (int64_t i = 0; i < whole.length; ++i) {
        const size_t part = i < s.c ? 0 : 1;
        terms.add(whole.at(n, i), {part, parts.at(part).at(n, i < s.c ? i : i - s.c)});
      }
    }
  };
  return {"cat",
          {{"tensors0", parts[0].shape}, {"tensors1", parts[1].shape}},
          {{"dim", whole.dim}},
          whole.shape,
          sum_of(list),
          {Form::kOut}};
}

Problem stacked(const Setup& s) {
  const auto list = [=](Terms& terms) {
    for (int64_t out = 0; out < 2 * s.a * s.b * s.c; ++out)
      terms.add(out, {static_cast<size_t>(out / s.c % 2), (out / s.c / 2 * s.c) + (out % s.c)});
  };
  const Shape shape = {s.a * s.b, s.c};
  return {"stack",      {{"tensors0", shape}, {"tensors1", shape}},
          {{"dim", 1}}, {shape[0], 2, s.c},
          sum_of(list), {Form::kOut}};
}

Problem overwritten(const Setup& s) {
  const Shape shape = {s.a, s.b, s.c};
  const double value = s.is("zero") ? 0 : -2.5;
  const auto reference = [=](Reference& r) {
    r.output = r.inputs.size() > 1 ? exactly(r.inputs[1]) : Expected(shape, value);
    r.updates[0] = r.output;
  };
  Problem problem{s.is("fill") ? "fill_.Scalar" : s.variant + "_",
                  {Operand{"self", shape}.constant()},
                  {},
                  shape,
                  reference};
  if (s.is("fill")) problem.options["value"] = value;
  if (s.is("copy")) problem.operands.push_back(Operand{"src", shape}.constant());
  return problem;
}

const std::vector kMovedValues = {Values::kOrdinary, Values::kExtremes, Values::kNonFinite};

const OperatorRegistration kMovement(in_any_dtype({
    {"view",
     {"reshape", "unsqueeze", "unflatten", "transpose", "permute", "slice", "select", "unbind",
      "split", "expand"},
     brief_sizes(),
     {Values::kWhole},
     view},
    {"rearrange", {"clone", "flip", "roll", "repeat"}, brief_sizes(), kMovedValues, rearranged},
    {"triangle", {"lower", "upper"}, brief_sizes(), kMovedValues, triangle},

    {"cat", dimensions(), brief_sizes(), kMovedValues, concatenated},
    {"stack", {"plain"}, brief_sizes(), kMovedValues, stacked},
}));

const OperatorRegistration kPaddingAndFilling({
    {"pad", {"constant", "reflect", "replicate"}, brief_sizes(), kMovedValues, padded},
    {"overwrite",
     {"copy", "fill", "zero"},
     brief_sizes(),
     {Values::kOrdinary, Values::kNonFinite},
     overwritten},
});

}  // namespace
}  // namespace assay::ops
