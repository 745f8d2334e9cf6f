// Further views and rearrangements, all of them exact.
#include "fixtures/operators/table.h"
#include "fixtures/operators/terms.h"
#include "harness/oracle/compare.h"

namespace assay::ops {
namespace {

/// `source` takes a position in the output to one in the input, or to none for a zero.
Problem viewed(std::string operation, const Shape& input, Options options, Shape output,
               const std::function<Shape(const Shape&)>& source) {
  return {std::move(operation),
          {{"self", input}},
          std::move(options),
          std::move(output),
          by_position([=](Terms& terms, int64_t out, const Shape& at) {
            if (const auto from = source(at); !from.empty())
              terms.add(out, {0, index_of(from, input)});
          })};
}

Problem same_elements(const Setup& s) {
  const auto [variant, a, b, c] = s;
  Problem problem{
      variant, {{"self", {a, b, c}}}, {}, {a, b, c}, copy_of([](int64_t out) { return out; })};
  auto& input = problem.operands[0];
  if (s.is("squeeze") || s.is("squeeze_dims")) {
    problem.operation = s.is("squeeze") ? "squeeze.dim" : "squeeze.dims";
    input.shape = s.is("squeeze") ? Shape{a, 1, b, c} : Shape{a, 1, b, 1, c};
    problem.options["dim"] = s.is("squeeze") ? c10::IValue(1) : c10::IValue(Shape{1, -2});
  } else if (s.is("view") || s.is("unsafe_view")) {
    problem.output = {a * c, b};
    problem.composition = [shape = problem.output, safe = s.is("view")](const auto& x) {
      return std::vector{safe ? x[0].contiguous().view(shape)
                              : at::_unsafe_view(x[0].clone(at::MemoryFormat::Contiguous), shape)};
    };
  }
  input.differentiated = !s.is("detach") && !s.is("lift_fresh");
  return problem;
}

Problem other_view(const Setup& s) {
  const auto [variant, a, b, c] = s;
  const Shape whole = {a, b, c};
  const auto same = [](const Shape& at) { return at; };
  const auto swapped = [](const Shape& at) { return Shape{at[1], at[0]}; };
  if (s.is("t")) return viewed("t", {a * b, c}, {}, {c, a * b}, swapped);
  if (s.is("diagonal")) {
    return viewed("diagonal", whole, {{"offset", 1}, {"dim1", 1}, {"dim2", 2}},
                  {a, std::min(b, c - 1)},
                  [](const Shape& at) { return Shape{at[0], at[1], at[1] + 1}; });
  }
  if (s.is("split_with_sizes"))
    return viewed(variant, whole, {{"split_sizes", Shape{c - (c / 3), 0, c / 3}}, {"dim", 2}},
                  {a, b, c - (c / 3)}, same);
  if (s.is("unsafe_split"))
    return viewed("unsafe_split.Tensor", whole, {{"split_size", (b + 1) / 2}, {"dim", 1}},
                  {a, (b + 1) / 2, c}, same);
  if (s.is("unfold")) {
    const int64_t size = std::min<int64_t>(c, 3);
    return viewed("unfold", whole, {{"dimension", 2}, {"size", size}, {"step", 2}},
                  {a, b, ((c - size) / 2) + 1, size},
                  [](const Shape& at) { return Shape{at[0], at[1], (2 * at[2]) + at[3]}; });
  }
  if (s.is("transpose_in_place")) {
    auto problem = viewed(variant, {a * b, c}, {}, {c, a * b}, swapped);
    problem.composition = [](const auto& x) { return std::vector{x[0].clone().transpose_(0, 1)}; };
    return problem;
  }
  // Rows that overlap by half.
  const Shape rows = {a * b, c + (c / 2)};
  auto problem = viewed(variant, {(a * b) + 1, c}, {}, rows, [](const Shape& at) { return at; });
  problem.composition = [=](const auto& x) {
    return std::vector{x[0].clone(at::MemoryFormat::Contiguous).as_strided(rows, {s.c, 1})};
  };
  return problem;
}

Problem shuffled(const Setup& s) {
  const auto [variant, a, b, c] = s;
  if (s.is("pixel_shuffle")) {
    return viewed(variant, {a, 4 * b, 1, c}, {{"upscale_factor", 2}}, {a, b, 2, 2 * c},
                  [](const Shape& at) {
                    return Shape{at[0], (4 * at[1]) + (2 * at[2]) + (at[3] % 2), 0, at[3] / 2};
                  });
  }
  if (s.is("pixel_unshuffle")) {
    return viewed(variant, {a, b, 2, 2 * c}, {{"downscale_factor", 2}}, {a, 4 * b, 1, c},
                  [](const Shape& at) {
                    return Shape{at[0], at[1] / 4, at[1] / 2 % 2, (2 * at[3]) + (at[1] % 2)};
                  });
  }
  if (s.is("repeat_interleave")) {
    return viewed("repeat_interleave.self_int", {a, b, c}, {{"repeats", 2}, {"dim", 1}},
                  {a, 2 * b, c}, [](const Shape& at) { return Shape{at[0], at[1] / 2, at[2]}; });
  }
  return viewed("diag_embed", {a, b}, {{"offset", -1}}, {a, b + 1, b + 1},
                [](const Shape& at) { return at[1] == at[2] + 1 ? Shape{at[0], at[2]} : Shape(); });
}

const Sizes kViewed = {
    .own = {{"small", {2, 3, 7}}, {"tail", {2, 5, 67}}, {"one", {1, 1, 1}}, {"empty", {0, 3, 5}}}};

const OperatorRegistration kViews(light(in_any_dtype({
    {"same_elements",
     {"alias", "detach", "lift_fresh", "squeeze", "squeeze_dims", "view", "unsafe_view"},
     kViewed,
     {Values::kWhole},
     same_elements},
    {"other_view",
     {"t", "diagonal", "split_with_sizes", "unsafe_split", "unfold", "transpose_in_place",
      "as_strided"},
     kViewed,
     {Values::kWhole},
     other_view},
    {"shuffle",
     {"pixel_shuffle", "pixel_unshuffle", "repeat_interleave", "diag_embed"},
     kViewed,
     {Values::kOrdinary, Values::kNonFinite},
     shuffled},
})));

}  // namespace
}  // namespace assay::ops
