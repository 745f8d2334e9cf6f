// Products, norms, distances and other reductions of several steps.
#include <algorithm>

#include "fixtures/operators/lanes.h"
#include "fixtures/operators/pointwise.h"
#include "fixtures/operators/tape.h"
#include "reports/base/lists.h"

namespace assay::ops {
namespace {

Vars lane_of(Tape& tape, const Lanes& lanes, int64_t lane) {
  return tape.inputs(0, lanes.at(lane, 0), lanes.length, lanes.step);
}

Problem along_lanes(std::string operation, const Setup& s, Options options, Domain domain,
                    Var (*formula)(const Vars&)) {
  const Lanes lanes(s);
  return Problem{std::move(operation),
                 {{"self", lanes.shape, domain}},
                 std::move(options),
                 lanes.reduced,
                 by_formula([=](Tape& tape) {
                   for (int64_t n = 0; n < lanes.count; ++n)
                     tape.output(n, formula(lane_of(tape, lanes, n)));
                 })}
      .with({Form::kOut});
}

Problem running_product(const Setup& s) {
  const Lanes lanes(s);
  const auto formula = [=](Tape& tape) {
    for (int64_t n = 0; n < lanes.count; ++n) {
      auto lane = lane_of(tape, lanes, n);
      for (size_t i = 0; i < lane.size(); ++i) {
        if (i > 0) lane[i] = lane[i - 1] * lane[i];
        tape.output(lanes.at(n, static_cast<int64_t>(i)), lane[i]);
      }
    }
  };
  return {"cumprod",
          {{"self", lanes.shape, Domain::kFactor}},
          {{"dim", lanes.dim}},
          lanes.shape,
          by_formula(formula),
          kTensorForms};
}

Var count_of(const Vars& terms) { return {static_cast<double>(terms.size())}; }

Var deviation_of(const Vars& lane) {
  const auto mean = sum(lane) / count_of(lane);
  return norm(transformed(lane, [&](const Var& x) { return x - mean; }), 2) /
         Var{std::sqrt(count_of(lane).x.value)};
}

/// Of equal elements, each gets a share of the gradient.
Problem over_everything(const Setup& s) {
  if (s.a == 0) return {};
  const int64_t rows = s.a * s.b;
  const auto formula = [=](Tape& tape) {
    const auto all = s.is("trace") ? tape.inputs(0, 0, std::min(rows, s.c), s.c + 1)
                                   : tape.inputs(0, 0, rows * s.c);

    const std::map<std::string, size_t> ranks = {
        {"min", 0}, {"median", (all.size() - 1) / 2}, {"max", all.size() - 1}};
    if (ranks.contains(s.variant)) return tape.output(0, order_statistic(all, ranks.at(s.variant)));
    if (s.is("prod")) return tape.output(0, product(all));
    tape.output(0, s.is("mean") ? sum(all) / count_of(all) : sum(all));
  };
  if (s.is("prod") && rows * s.c > 64) return {};
  return {s.variant,
          {{"self", {rows, s.c}, s.is("prod") ? Domain::kFactor : Domain::kAny}},
          {},
          {},
          by_formula(formula)};
}

/// About every other lane has an element that decides.
Problem any_or_all(const Setup& s) {
  const bool all = s.variant.starts_with("all");
  const bool whole = s.variant.size() == 3;
  const Lanes lanes({whole ? "all" : s.is("any_dims") ? "first" : "last", s.a, s.b, s.c});
  auto input = constructed("self", lanes.shape, [=](Random& random) {
    return random.integers(lanes.shape, 0, lanes.length).map([=](double x) {
      return (x == 0) == all ? 0.0 : 1.0;
    });
  });
  const auto reference = [=](Reference& r) {
    for (int64_t n = 0; n < lanes.count; ++n) {
      int64_t set = 0;
      for (int64_t i = 0; i < lanes.length; ++i) set += r.index(0, lanes.at(n, i));
      r.output[n] = (all ? set == lanes.length : set > 0) ? 1 : 0;
    }
  };
  Problem problem{s.variant, {input.constant()}, {}, lanes.reduced, reference};
  if (!whole) {
    problem.operation[3] = '.';
    problem.options["dim"] = s.is("any_dims") ? c10::IValue(lanes.dims) : c10::IValue(lanes.dim);
  }
  problem.output_dtype = at::kBool;
  return problem;
}

Var distance_between(const Vars& a, const Vars& b, double order) {
  Vars gaps;
  for (size_t i = 0; i < a.size(); ++i) gaps.push_back(a[i] - b[i]);
  return norm(gaps, order);
}

/// Between `b` points of `c` coordinates.
Problem distances(const Setup& s) {
  const double order = s.variant.ends_with("_1") ? 1 : s.variant.ends_with("_2") ? 2 : 3;
  const auto point = [=](Tape& tape, size_t operand, int64_t row) {
    return tape.inputs(operand, row * s.c, s.c);
  };
  if (s.variant.starts_with("dist")) {
    return {"dist",
            {{"self", {s.c}}, {"other", {s.c}}},
            {{"p", order}},
            {},
            by_formula([=](Tape& tape) {
              tape.output(0, distance_between(point(tape, 0, 0), point(tape, 1, 0), order));
            })};
  }
  if (s.variant.starts_with("pdist")) {
    const auto formula = [=](Tape& tape) {
      for (int64_t i = 0, out = 0; i < s.b; ++i) {
        for (int64_t j = i + 1; j < s.b; ++j)
          tape.output(out++, distance_between(point(tape, 0, i), point(tape, 0, j), order));
      }
    };
    return Problem{
        "pdist", {{"self", {s.b, s.c}}}, {{"p", order}}, {s.b * (s.b - 1) / 2}, by_formula(formula)}
        .once_differentiable();
  }
  constexpr int64_t kOthers = 4;
  const auto formula = [=](Tape& tape) {
    for (int64_t out = 0; out < s.a * s.b * kOthers; ++out) {
      const int64_t other = (out / kOthers / s.b * kOthers) + (out % kOthers);
      tape.output(out,
                  distance_between(point(tape, 0, out / kOthers), point(tape, 1, other), order));
    }
  };
  return Problem{"cdist",
                 {{"x1", {s.a, s.b, s.c}}, {"x2", {s.a, kOthers, s.c}}},
                 {{"p", order}},
                 {s.a, s.b, kOthers},
                 by_formula(formula)}
      .once_differentiable();
}

/// Short enough for a product to stay within fp16.
const Sizes kShortLanes = {
    .own = {{"small", {2, 3, 7}}, {"tail", {2, 19, 13}}, {"one", {1, 1, 1}}, {"empty", {0, 3, 5}}}};
const Sizes kLongerLanes = {
    .own = {{"small", {2, 3, 7}}, {"tail", {2, 9, 67}}, {"empty", {0, 3, 5}}}};
const std::vector kWithTies = {Values::kOrdinary, Values::kWhole};

const OperatorRegistration kStatistics(light({
    {"prod", dimensions(), kShortLanes, kWithTies,
     [](const Setup& s) {
       return along_lanes("prod.dim_int", s, {{"dim", Lanes(s).dim}}, Domain::kFactor, product);
     }},
    {"cumprod", dimensions(), kShortLanes, kWithTies, running_product},
    {"std",
     dimensions(),
     kLongerLanes,
     {Values::kOrdinary, Values::kWide},
     [](const Setup& s) {
       return along_lanes("std.correction", s, {{"dim", Lanes(s).dims}, {"correction", 0}},
                          Domain::kAny, deviation_of);
     }},
    {"three_norm", dimensions(), kLongerLanes, kWithTies,
     [](const Setup& s) {
       return along_lanes("linalg_vector_norm", s, {{"dim", Lanes(s).dims}, {"ord", 3}},
                          Domain::kAny, [](const Vars& lane) { return norm(lane, 3); });
     }},
    {"reduce_all",
     {"sum", "mean", "prod", "max", "min", "median", "trace"},
     kLongerLanes,
     kWithTies,
     over_everything},
    {.name = "any",
     .variants = {"any", "any_dim", "any_dims", "all", "all_dim"},
     .sizes = brief_sizes(),
     .values = {Values::kWhole},
     .pose = any_or_all,
     .integers = {at::kLong, at::kBool}},
}));

const OperatorRegistration kDistances(light_and_wide({
    {"distance",
     {"cdist_1", "cdist_2", "cdist_3", "pdist_1", "pdist_2", "pdist_3", "dist_1", "dist_2"},
     kLongerLanes,
     kWithTies,
     distances},
}));

}  // namespace
}  // namespace assay::ops
