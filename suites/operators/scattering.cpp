// Writing into parts of a tensor, with or without a reduction, and reading by masks and short
// indices.
#include <algorithm>

#include "fixtures/operators/lanes.h"
#include "fixtures/operators/tape.h"
#include "fixtures/operators/terms.h"
#include "harness/oracle/compare.h"
#include "reports/base/text.h"

namespace assay::ops {
namespace {

Var reduced_by(const std::string& reduction, const Vars& terms) {
  if (reduction == "prod") return product(terms);
  if (reduction.starts_with('a'))
    return order_statistic(terms, reduction == "amax" ? terms.size() - 1 : 0);
  const auto total = scattered_sum(terms);
  return reduction == "sum" ? total
                            : total / Var{held(static_cast<double>(terms.size()), *total.x.format)};
}

/// A short index names places for only the first element of each lane of the source.
Problem scatter_reduce(const Setup& s) {
  const auto reduction = split(s.variant, '_').front();
  const bool with_self = !s.variant.ends_with("without_self");
  const bool is_short = s.variant.ends_with("short_index");
  const auto lanes = [&](int64_t length) {
    return Lanes({with_self ? "last" : "first", s.a, s.b, length});
  };
  const auto table = lanes(s.c);
  const auto source = lanes(s.c + 2);
  const auto index = lanes(is_short ? 1 : source.length);
  const auto formula = [=](Tape& tape) {
    std::vector<Vars> terms(static_cast<size_t>(table.count * table.length));
    for (int64_t n = 0; n < index.count; ++n) {
      for (int64_t i = 0; i < index.length; ++i) {
        terms[static_cast<size_t>(table.at(n, tape.reference().index(1, index.at(n, i))))]
            .push_back(tape.input(2, source.at(n, i)));
      }
    }
    for (int64_t out = 0; auto& all : terms) {
      if (with_self || all.empty()) all.push_back(tape.input(0, out));
      tape.output(out++, reduced_by(reduction, all));
    }
  };
  const auto domain = reduction == "prod" ? Domain::kFactor : Domain::kAny;
  Problem problem{"scatter_reduce.two",
                  {{"self", table.shape, domain},
                   indices("index", index.shape, s.c),
                   {"src", source.shape, domain}},
                  {{"dim", table.dim}, {"reduce", reduction}, {"include_self", with_self}},
                  table.shape,
                  by_formula(formula),
                  {Form::kInPlace}};
  problem.may_refuse_backward = is_short;
  problem.twice = !is_short;
  return problem;
}

constexpr double kWrittenValue = 1;

/// `part` takes a position in `self` to an element of the last operand, or to -1 where `self`
/// stays. Without such an operand, a number is written.
Problem overlaid(std::string operation, const Setup& s, std::vector<Operand> others,
                 Options options, const std::function<int64_t(const Shape&)>& part) {
  const Shape shape = {s.a, s.b, s.c};
  const bool writes_number = options.contains("value");
  const size_t last = others.size();
  others.insert(others.begin(), {"self", shape});
  return {std::move(operation), std::move(others), std::move(options), shape,
          by_position([=](Terms& terms, int64_t out, const Shape& at) {
            const int64_t from = part(at);
            if (from >= 0 && writes_number) return terms.add_constant(out, kWrittenValue);
            terms.add(out, from < 0 ? Terms::Element{0, out} : Terms::Element{last, from});
          })};
}

Problem overlay_by_index(const Setup& s) {
  const int64_t half = (s.c + 1) / 2;
  const Shape halved = {s.a, s.b, half};
  const auto evens = [=](const Shape& shape) {
    return listed("index", shape, at::kLong,
                  [=](int64_t i) { return 2 * (half - 1 - (i % half)); });
  };
  const auto backwards = [=](const Shape& at) {
    return at[2] % 2 == 0 ? index_of({at[0], at[1], half - 1 - (at[2] / 2)}, halved) : -1;
  };
  const Options number = {{"dim", 2}, {"value", kWrittenValue}};
  if (s.is("scatter_value"))
    return overlaid("scatter.value", s, {evens(halved)}, number, backwards);
  if (s.is("index_fill"))
    return overlaid("index_fill.int_Scalar", s, {evens({half})}, number, backwards);
  if (s.is("index_copy"))
    return overlaid("index_copy", s, {evens({half}), {"source", halved}}, {{"dim", 2}}, backwards);
  const Shape shape = {s.a, s.b, s.c};
  return overlaid(
      "masked_scatter", s,
      {listed("mask", shape, at::kBool, [](int64_t i) { return i % 3 == 0; }), {"source", shape}},
      {},
      [=](const Shape& at) { return index_of(at, shape) % 3 == 0 ? index_of(at, shape) / 3 : -1; });
}

Problem overlay(const Setup& s) {
  const auto [variant, a, b, c] = s;
  if (s.is("select_scatter")) {
    return overlaid(variant, s, {{"src", {a, c}}}, {{"dim", 1}, {"index", -1}},
                    [=](const Shape& at) { return at[1] == s.b - 1 ? (at[0] * s.c) + at[2] : -1; });
  }
  if (s.is("slice_scatter")) {
    const Shape odd = {a, b, c / 2};
    return overlaid(variant, s, {{"src", odd}}, {{"dim", 2}, {"start", 1}, {"step", 2}},
                    [=](const Shape& at) {
                      return at[2] % 2 == 1 ? index_of({at[0], at[1], at[2] / 2}, odd) : -1;
                    });
  }
  if (s.is("diagonal_scatter")) {
    const int64_t length = std::min(b, c);
    return overlaid(
        variant, s, {{"src", {a, length}}}, {{"dim1", 1}, {"dim2", 2}},
        [=](const Shape& at) { return at[1] == at[2] ? (at[0] * length) + at[1] : -1; });
  }
  if (s.is("fill"))
    return overlaid("fill.Scalar", s, {}, {{"value", kWrittenValue}},
                    [](const Shape&) { return 0; });
  auto problem = overlaid("copy", s, {{"src", {c}}}, {}, [](const Shape& at) { return at[2]; });
  for (auto& operand : problem.operands) operand.differentiated = false;
  return problem;
}

Problem take(const Setup& s) {
  const Shape shape = {s.a, s.b, s.c};
  const auto taking =
      [&](const char* operation, std::vector<Operand> others, Options options, const Shape& output,
          const std::function<int64_t(const Reference&, int64_t, const Shape&)>& source) {
        others.insert(others.begin(), {"self", shape});
        return Problem{operation, others, std::move(options), output,
                       by_position([=](Terms& terms, int64_t out, const Shape& at) {
                         terms.add(out, {0, source(terms.reference(), out, at)});
                       })};
      };
  if (s.is("short_gather")) {
    const Shape index = {s.a, (s.b + 1) / 2, 3};
    return taking("gather", {indices("index", index, s.c)}, {{"dim", 2}}, index,
                  [=](auto& r, auto out, auto& at) {
                    return index_of({at[0], at[1], r.index(1, out)}, shape);
                  });
  }
  if (s.is("negative_indices")) {
    if (s.a == 0) return {};
    const auto from_end = [](const char* name, const Shape& own, int64_t length) {
      return listed(name, own, at::kLong, [=](int64_t i) { return -1 - (i * i % length); });
    };
    return taking(
        "index.Tensor", {from_end("indices0", {3, 1}, s.a), from_end("indices1", {4}, s.b)}, {},
        {3, 4, s.c}, [=](auto& r, auto, auto& at) {
          return index_of({s.a + r.index(1, at[0]), s.b + r.index(2, at[1]), at[2]}, shape);
        });
  }
  const bool as_index = s.is("mask_index");
  return taking(as_index ? "index.Tensor" : "masked_select",
                {listed(as_index ? "indices0" : "mask", shape, at::kBool,
                        [](int64_t i) { return i % 3 == 0; })},
                {}, {((s.a * s.b * s.c) + 2) / 3}, [](auto&, auto out, auto&) { return 3 * out; });
}

std::vector<std::string> scattered_reductions() {
  std::vector<std::string> all;
  for (const std::string reduction : {"sum", "prod", "mean", "amax", "amin"})
    all.insert(all.end(), {reduction, reduction + "_without_self", reduction + "_short_index"});
  return all;
}

const Sizes kScatteredSizes = {
    .own = {{"small", {2, 3, 7}}, {"tail", {2, 19, 35}}, {"one", {1, 1, 1}}, {"empty", {0, 3, 5}}}};

const OperatorRegistration kScatterReduce(light({
    {"scatter_reduce",
     scattered_reductions(),
     kScatteredSizes,
     {Values::kOrdinary, Values::kWhole},
     scatter_reduce},
}));

const OperatorRegistration kScattering(light(in_any_dtype({
    {"overlay_by_index",
     {"scatter_value", "index_fill", "index_copy", "masked_scatter"},
     kScatteredSizes,
     selection_values(),
     [](const Setup& s) { return overlay_by_index(s).with({Form::kInPlace}); }},
    {"overlay",
     {"select_scatter", "slice_scatter", "diagonal_scatter", "fill", "copy"},
     kScatteredSizes,
     selection_values(),
     overlay},
    {"take",
     {"short_gather", "negative_indices", "mask_index", "masked_select"},
     kScatteredSizes,
     selection_values(),
     take},
})));

}  // namespace
}  // namespace assay::ops
