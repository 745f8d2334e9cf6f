// Reductions, norms, scans and sorting along a dimension.
#include <algorithm>
#include <numeric>

#include "fixtures/operators/lanes.h"
#include "fixtures/operators/pointwise.h"
#include "fixtures/operators/terms.h"

namespace assay::ops {
namespace {

/// The result of one lane, given in the accumulator's format. It replaces each element with its
/// gradient, for the given gradient of the result.
using LaneFormula = std::function<Approx(std::vector<Approx>& lane, const Approx& incoming)>;

std::vector<std::string> dimensions_and_all() { return {"last", "first", "middle", "all"}; }

Problem reduction(std::string operation, const Setup& s, Options options,
                  const LaneFormula& formula) {
  const Lanes lanes(s);
  if (lanes.length == 0) return {};
  options["dim"] = lanes.dims;
  const auto reference = [=](Reference& r) {
    std::vector<Approx> lane(static_cast<size_t>(lanes.length));
    for (int64_t n = 0; n < lanes.count; ++n) {
      for (int64_t i = 0; auto& x : lane) x = r.wide(0, lanes.at(n, i++));
      r.output[n] = formula(lane, held(r.incoming[n], r.format));
      for (int64_t i = 0; const auto& x : lane) r.gradients[0][lanes.at(n, i++)] = x;
    }
  };
  return Problem{std::move(operation), {{"self", lanes.shape}}, options, lanes.reduced, reference}
      .with({Form::kOut});
}

Sum sum_over(const std::vector<Approx>& lane, Approx (*term)(const Approx&)) {
  Sum sum(*lane.front().format);
  for (const auto& x : lane) sum += term(x);
  return sum;
}

Problem total(const Setup& s, bool mean) {
  const Lanes lanes(s);
  if (mean && lanes.length == 0) return {};
  const double factor = mean ? 1 / static_cast<double>(lanes.length) : 1;
  const auto list = [=](Terms& terms) {
    for (int64_t n = 0; n < lanes.count; ++n) {
      for (int64_t i = 0; i < lanes.length; ++i) terms.add(n, {0, lanes.at(n, i)}, factor);
    }
  };
  return Problem{mean ? "mean.dim" : "sum.dim_IntList",
                 {{"self", lanes.shape}},
                 {{"dim", lanes.dims}},
                 lanes.reduced,
                 sum_of(list)}
      .with({Form::kOut});
}

/// The elements with the greatest `score` share the gradient.
Approx greatest(std::vector<Approx>& lane, const Approx& incoming, double (*score)(double)) {
  double best = -HUGE_VAL;
  for (const auto& x : lane)
    best = std::isnan(x.value) || score(x.value) > best ? score(x.value) : best;
  const auto wins = [&](const Approx& x) { return score(x.value) == best; };
  const auto share = incoming / static_cast<double>(std::ranges::count_if(lane, wins));
  // The slope of the score: 1, -1, or 0 for the magnitude of 0.
  for (auto& x : lane) {
    const double slope = score(1) == score(-1) ? sign_of(x).value : score(1);
    x = wins(x) ? share * slope : 0;
  }
  return best;
}

Approx largest(std::vector<Approx>& lane, const Approx& incoming) {
  return greatest(lane, incoming, [](double x) { return x; });
}

Approx smallest(std::vector<Approx>& lane, const Approx& incoming) {
  return -greatest(lane, -incoming, [](double x) { return -x; });
}

Approx largest_magnitude(std::vector<Approx>& lane, const Approx& incoming) {
  return greatest(lane, incoming, [](double x) { return std::abs(x); });
}

Approx one_norm(std::vector<Approx>& lane, const Approx& incoming) {
  const auto norm = sum_over(lane, abs).total();
  for (auto& x : lane) x = incoming.value * sign_of(x).value;
  return norm;
}

/// A gradient is made from the rounded result.
Approx two_norm(std::vector<Approx>& lane, const Approx& incoming) {
  const auto norm = sqrt(sum_over(lane, [](const Approx& x) { return x * x; }).total());
  const auto stored = norm.rounded(*incoming.format);
  for (auto& x : lane)
    x = norm.value == 0 ? 0 : either(x * (incoming / stored), x / stored * incoming);
  return norm;
}

Approx variance(std::vector<Approx>& lane, const Approx& incoming) {
  const auto freedom = static_cast<double>(lane.size() - 1);
  const auto mean = sum_over(lane, [](const Approx& x) { return x; }).mean();
  const auto stored_mean = mean.rounded(*incoming.format);
  const auto scale = incoming * (2 / freedom);
  Sum squares(*mean.format);
  for (auto& x : lane) {
    squares += (x - mean) * (x - mean);
    x = (x - stored_mean) * scale;
  }
  return squares.total() / freedom;
}

/// LibTorch composes it of kernels that each round to the tensor's dtype.
Approx log_sum_exp(std::vector<Approx>& lane, const Approx& incoming) {
  const auto& format = *incoming.format;
  double peak = -HUGE_VAL;
  for (const auto& x : lane) peak = std::isnan(x.value) || x.value > peak ? x.value : peak;
  if (!std::isfinite(peak)) return peak;
  Sum sum(format.accumulator());
  for (const auto& x : lane) sum += exp(x - held(peak, format));
  const auto result = log(sum.total(format, 1)).rounded(format) + held(peak, format);
  for (auto& x : lane) x = incoming * exp(x - result);
  return result;
}

Operator reducing(const std::string& name, const std::string& operation, const Options& options,
                  std::vector<Values> values, const LaneFormula& formula, bool sums = true) {
  return {name,
          dimensions_and_all(),
          {{"", "", sums ? "lane" : ""}, 3, !sums},
          std::move(values),
          [=](const Setup& s) {
            if (name.starts_with("var") && Lanes(s).length < 2) return Problem();
            return reduction(operation, s, options, formula);
          }};
}

Problem running_sum(const Setup& s) {
  const Lanes lanes(s);
  const auto reference = [=](Reference& r) {
    for (int64_t n = 0; n < lanes.count; ++n) {
      Sum forward(r.accumulator);
      Sum backward(r.accumulator);
      for (int64_t i = 0; i < lanes.length; ++i) {
        const int64_t mirrored = lanes.at(n, lanes.length - 1 - i);
        r.output[lanes.at(n, i)] = (forward += r.wide(0, lanes.at(n, i))).total();
        r.gradients[0][mirrored] = (backward += r.incoming[mirrored]).total();
      }
    }
  };
  return Problem{"cumsum", {{"self", lanes.shape}}, {{"dim", lanes.dim}}, lanes.shape, reference}
      .with({Form::kInPlace, Form::kOut});
}

/// The positions of a lane from the largest `sign * value` down. NaN is first, and ties keep their
/// order.
Shape descending(const Array& values, const Lanes& lanes, int64_t lane, double sign) {
  Shape order(static_cast<size_t>(lanes.length));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) {
    const double value = values[lanes.at(lane, i)];
    return std::pair(std::isnan(value), std::isnan(value) ? 0 : sign * value);
  });
  return order;
}

/// The `kept` largest or smallest of each lane, and where they were.
Problem ranked(const std::string& operation, const Setup& s, int64_t kept, Options options) {
  const Lanes lanes(s);
  const Lanes results({s.variant, s.a, s.b, kept});
  options["dim"] = lanes.dim;
  const bool only_places = operation.starts_with("arg");
  // These leave it open which of equal values they take.
  const bool only_values = operation == "topk" || operation == "sort";
  const double sign = operation.find("min") == std::string::npos ? 1 : -1;
  const auto reference = [=](Reference& r) {
    Expected places(results.shape);
    Shape sources(places.values.size());
    for (int64_t n = 0; n < lanes.count; ++n) {
      const auto order = descending(r.inputs[0], lanes, n, sign);
      for (int64_t i = 0; i < kept; ++i) {
        places[results.at(n, i)] = static_cast<double>(order[static_cast<size_t>(i)]);
        sources[static_cast<size_t>(results.at(n, i))] = lanes.at(n, order[static_cast<size_t>(i)]);
      }
    }
    copy_of([&](int64_t out) { return sources[static_cast<size_t>(out)]; })(r);
    if (only_places) r.output = places;
    if (!only_places && !only_values) r.further = {{"indices", places}};
  };
  Problem problem{operation, {{"self", lanes.shape}}, options, results.shape, reference};
  problem.operands[0].differentiated = !only_places && !only_values;
  if (only_places) problem.output_dtype = at::kLong;
  return problem;
}

const std::vector kSummedValues = {Values::kOrdinary, Values::kWhole, Values::kSameSign,
                                   Values::kNonFinite};
const Sizes kLongLanes = {{"", "", "lane"}, 3, false, {1, 3, 4096}, 2048, true};

const OperatorRegistration kTotals(in_int64_too({
    {"sum", dimensions_and_all(), kLongLanes, linear_values(),
     [](const Setup& s) { return total(s, false); }},
    {"cumsum", dimensions(), {kLongLanes.summed, 2}, kSummedValues, running_sum},
}));

const OperatorRegistration kReductions({
    {"mean",
     dimensions_and_all(),
     {kLongLanes.summed, 3},
     linear_values(),
     [](const Setup& s) { return total(s, true); }},
    reducing("amax", "amax", {}, selection_values(), largest, false),
    reducing("amin", "amin", {}, selection_values(), smallest, false),
    reducing("one_norm", "linalg_vector_norm", {{"ord", 1}}, kSummedValues, one_norm),
    reducing("two_norm", "linalg_vector_norm", {{"ord", 2}}, kSummedValues, two_norm),
    reducing("max_norm", "linalg_vector_norm", {{"ord", HUGE_VAL}}, selection_values(),
             largest_magnitude, false),
    reducing("var", "var.correction", {}, statistics_values(), variance),
    reducing("logsumexp", "logsumexp", {}, statistics_values(), log_sum_exp),
});

const Sizes kRanked = {.brief = true, .model = {1, 2, 128256}};

const OperatorRegistration kRanking(in_int64_too({
    {"max", dimensions(), kRanked, selection_values(),
     [](const Setup& s) { return ranked("max.dim", s, 1, {{"keepdim", true}}); }},
    {"argmax", dimensions(), kRanked, selection_values(),
     [](const Setup& s) { return ranked("argmax", s, 1, {{"keepdim", true}}); }},
    {"topk", dimensions(), kRanked, selection_values(),
     [](const Setup& s) { return ranked("topk", s, (s.c + 3) / 4, {{"k", (s.c + 3) / 4}}); }},
    {"sort", dimensions(), brief_sizes(), selection_values(),
     [](const Setup& s) {
       return ranked("sort.stable", s, s.c, {{"stable", true}, {"descending", true}});
     }},
}));

const OperatorRegistration kFurtherRanking(light(in_int64_too({
    {"min", dimensions(), brief_sizes(), selection_values(),
     [](const Setup& s) { return ranked("min.dim", s, 1, {{"keepdim", true}}); }},
    {"argmin", dimensions(), kRanked, selection_values(),
     [](const Setup& s) { return ranked("argmin", s, 1, {{"keepdim", true}}); }},
    {"unstable_sort", dimensions(), brief_sizes(), selection_values(),
     [](const Setup& s) { return ranked("sort", s, s.c, {{"descending", true}}); }},
})));

const OperatorRegistration kOlderOverloads(light({
    reducing("var_dim", "var.dim", {}, statistics_values(), variance, false),
    reducing("norm_dim", "norm.ScalarOpt_dim", {{"p", 2}}, kSummedValues, two_norm, false),
}));

}  // namespace
}  // namespace assay::ops
