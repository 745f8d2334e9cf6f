// Random numbers and dropout, judged by counts whose false-alarm rate is that of every other bound.
#include <ATen/Context.h>

#include <algorithm>
#include <numbers>
#include <numeric>

#include "fixtures/axes/dtypes.h"
#include "fixtures/axes/layouts.h"
#include "harness/oracle/vectors.h"
#include "harness/torch/dispatch/recording.h"
#include "harness/worker/api/case.h"

namespace assay::ops {
namespace {

constexpr int64_t kDraws = (1 << 17) + 5;

/// `hits` of `trials` independent events, each with a probability from `low` to `high`. The bound
/// is Bernstein's inequality, which holds in the tails too.
void expect_count(Context& ctx, const std::string& check, int64_t hits, int64_t trials, double low,
                  double high) {
  const auto n = static_cast<double>(trials);
  const double riskiest = std::clamp(0.5, low, high);
  const double bound =
      (kSigmas * std::sqrt(n * riskiest * (1 - riskiest))) + (kSigmas * kSigmas / 3);
  ctx.expect_close(check, Array({}, static_cast<double>(hits)),
                   scalar({n * (low + high) / 2, bound + (n * (high - low) / 2)}));
}

ASSAY_WITH_AVX2 int64_t count_up_to(double threshold, const Array& draws) {
  const double* values = draws.values.data();
  const int64_t size = draws.size();
  int64_t count = 0;
#pragma omp simd reduction(+ : count)
  for (int64_t i = 0; i < size; ++i) count += values[i] <= threshold ? 1 : 0;
  return count;
}

/// Draws that are any power of two apart, or from two calls, agree no more often than by chance.
void expect_independent(Context& ctx, const Array& first, const Array& second, double threshold,
                        double low, double high) {
  const auto count_pairs = [&](const std::string& check, const Array& other, int64_t lag) {
    int64_t pairs = 0;
    int64_t both = 0;
    for (int64_t i = 0, end = std::min(first.size(), kDraws) - lag; i < end; ++i) {
      if ((i & lag) != 0) continue;
      ++pairs;
      both += std::max(first[i], other[i + lag]) <= threshold ? 1 : 0;
    }
    expect_count(ctx, check, both, pairs, low * low, high * high);
  };
  count_pairs("independence of calls", second, 0);
  for (int64_t lag = 1; lag < kDraws / 2; lag *= 2)
    count_pairs("independence of elements", first, lag);
}

struct Distribution {
  void (*fill)(const at::Tensor&);
  double (*below)(double);         ///< The probability of a draw up to this value.
  std::vector<double> thresholds;  ///< The first is near the middle.
  double least;
  double most;
  /// The width of the range, if draws are spread evenly over a grid that is as coarse as its end.
  double grid = 0;
  int64_t draws = kDraws;
};

Axis<Distribution> distributions() {
  return {"distribution",
          {{"uniform",
            {[](const at::Tensor& t) { t.uniform_(-1, 3); },
             [](double x) { return (x + 1) / 4; },
             {1, -0.875, -0.5, 0, 2, 2.5, 2.875},
             -1,
             3,
             4}},
           {"bernoulli",
            {[](const at::Tensor& t) { t.bernoulli_(0.3); },
             [](double x) { return x < 0   ? 0
                                   : x < 1 ? 0.7
                                           : 1; },
             {0.5},
             0,
             1}},
           {"rare_bernoulli",
            {[](const at::Tensor& t) { t.bernoulli_(0.001); },
             [](double x) { return x < 0   ? 0
                                   : x < 1 ? 0.999
                                           : 1; },
             {0.5},
             0,
             1,
             0,
             4 * kDraws},
            {},
            Level::kStandard},
           {"integers",
            {[](const at::Tensor& t) { t.random_(-3, 7); },
             [](double x) { return (std::floor(x) + 4) / 10; },
             {1.5, -2.5, -0.5, 3.5, 5.5},
             -3,
             6}},
           {"exponential",
            {[](const at::Tensor& t) { t.exponential_(2); },
             [](double x) { return -std::expm1(-2 * x); },
             {0.375, 0.015625, 0.125, 1, 2, 3},
             0,
             HUGE_VAL}},
           // Enough draws to miss the tail beyond four deviations, where 11 random bits end.
           {"normal",
            {[](const at::Tensor& t) { t.normal_(1, 2); },
             [](double x) { return std::erfc((1 - x) / 2 / std::numbers::sqrt2) / 2; },
             {1, -7, -6, -4, -1, 0, 2, 3, 6, 8, 9},
             -HUGE_VAL,
             HUGE_VAL,
             0,
             1 << 22},
            {},
            Level::kStandard}}};
}

// Draws follow their distribution out into its tails, are independent, and repeat with the seed.
void random(Context& ctx, const Distribution& law, at::ScalarType dtype) {
  const auto& format = format_of(dtype);
  const auto draw = [&](int64_t count) {
    const auto tensor = at::empty({count}, at::TensorOptions(ctx.device()).dtype(dtype));
    law.fill(tensor);
    return to_array(tensor);
  };
  const uint64_t seed = ctx.random().bits() >> 1U;
  ctx.backend().seed(ctx.device(), seed);
  const auto first = draw(kDraws);
  const auto second = draw(law.draws);
  ctx.backend().seed(ctx.device(), seed);
  ctx.expect("the same seed repeats", draw(kDraws).values == first.values);

  ctx.expect("range", std::ranges::all_of(second.values, [&](double x) {
               return std::isfinite(x) && x >= law.least && x <= law.most;
             }));
  for (const double threshold : law.thresholds) {
    // Rounding moves a draw across the threshold, by a unit of the last place at most.
    const double blur = 2 * format.roundoff * std::max(std::abs(threshold), law.grid);
    const double low = law.below(threshold - blur);
    const double high = law.below(threshold + blur);
    const auto part = ctx.during(fmt::format("up to {}", threshold));
    expect_count(ctx, std::min(high, 1 - low) < 0.01 ? "count in a tail" : "count",
                 count_up_to(threshold, second), law.draws, low, high);
    if (threshold == law.thresholds.front())
      expect_independent(ctx, first, second, threshold, low, high);
  }
}
ASSAY_CASE(operators, random).over(distributions(), floating_dtypes());

/// Four classes whose weights are 1, 0, 2 and 5.
at::Tensor class_weights(const at::Tensor& like, int64_t rows) {
  Array weights({1, 4});
  weights.values = {1, 0, 2, 5};
  // On the host: XLA repeats by joining that many operands, and may take minutes to compile it.
  return to_tensor(weights, like.scalar_type()).repeat({rows, 1}).to(like.device());
}

Axis<Distribution> samplers() {
  const auto uniform = [](double x) { return x; };
  const auto normal = [](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; };
  const auto tenths = [](double x) { return (std::floor(x) + 1) / 10; };
  const auto classes = [](double x) { return x < 2 ? 0.125 : 0.375; };
  const std::vector<double> shares = {0.5, 0.03125, 0.25, 0.875};
  const std::vector<double> deviations = {0, -2, -1, 0.5, 2};
  const std::vector<double> digits = {4.5, 0.5, 8.5};
  const std::vector<double> between_classes = {2.5, 0.5, 1.5};
  return {
      "sampler",
      {{"rand",
        {[](auto& t) { t.copy_(at::rand(t.sizes(), t.options())); }, uniform, shares, 0, 1, 1}},
       {"rand_like", {[](auto& t) { t.copy_(at::rand_like(t)); }, uniform, shares, 0, 1, 1}},
       {"randn",
        {[](auto& t) { t.copy_(at::randn(t.sizes(), t.options())); }, normal, deviations, -HUGE_VAL,
         HUGE_VAL, 1}},
       {"randn_like",
        {[](auto& t) { t.copy_(at::randn_like(t)); }, normal, deviations, -HUGE_VAL, HUGE_VAL, 1}},
       {"randint",
        {[](auto& t) { t.copy_(at::randint(10, t.sizes(), t.options())); }, tenths, digits, 0, 9}},
       {"randint_from",
        {[](auto& t) { t.copy_(at::randint(-4, 6, t.sizes(), t.options()) + 4); }, tenths, digits,
         0, 9}},
       {"multinomial",
        {[](auto& t) { t.copy_(class_weights(t, 1).multinomial(t.numel(), true)[0]); }, classes,
         between_classes, 0, 3}},
       {"multinomial_once",
        {[](auto& t) { t.copy_(class_weights(t, t.numel()).multinomial(1).flatten()); }, classes,
         between_classes, 0, 3}}}};
}

// The same for the operators that return a new tensor.
void sampling(Context& ctx, const Distribution& law, at::ScalarType dtype) {
  random(ctx, law, dtype);
}
ASSAY_CASE(operators, sampling)
    .over(samplers(), dtypes({at::kFloat, at::kBFloat16}))
    .from(Level::kStandard);

// Every number comes once, and lands in the first half as often as in the second.
void randperm(Context& ctx) {
  ctx.backend().seed(ctx.device(), ctx.random().bits() >> 1U);
  // XLA's takes a time that grows with the square of the count.
  const int64_t count = ctx.backend_info().on_processor ? kDraws / 8 : kDraws;
  auto order =
      to_array(at::randperm(count, at::TensorOptions(ctx.device()).dtype(at::kLong))).values;
  const int64_t half = count / 2;
  const double share = static_cast<double>(half) / static_cast<double>(count);

  // Draws without replacement are at least as concentrated as independent ones.
  expect_count(ctx, "low numbers in the first half",
               std::count_if(order.begin(), order.begin() + half,
                             [&](double x) { return x < static_cast<double>(half); }),
               half, share, share);
  std::vector<double> all(order.size());
  std::iota(all.begin(), all.end(), 0);
  std::ranges::sort(order);
  ctx.expect("every number comes once", order == all);
}
ASSAY_CASE(operators, randperm);

// The mask that the fused kernel returns is the one that it applied.
void native_dropout(Context& ctx, at::ScalarType dtype) {
  const Recording::Inside unrecorded;  // A script would draw another mask.
  const auto values = ctx.random().integers({41, 331}, 1, 100);
  ctx.backend().seed(ctx.device(), ctx.random().bits() >> 1U);

  const auto [output, mask] = at::native_dropout(ctx.input("input", values, dtype), 0.75, true);

  auto expected = to_array(mask);
  expect_count(ctx, "zeroed", std::ranges::count(expected.values, 0), values.size(), 0.75, 0.75);
  for (int64_t i = 0; i < values.size(); ++i) expected[i] *= 4 * values[i];
  ctx.expect_close("output", output, exactly(expected));
}
ASSAY_CASE(operators, native_dropout).over(training_dtypes()).from(Level::kStandard);

// An element is zeroed with the given probability or else scaled up, and its gradient with it.
void dropout(Context& ctx, at::ScalarType dtype, double probability, Layout layout) {
  const Recording::Inside unrecorded;  // A script would draw another mask.
  const Shape shape = {5, 41, 331};
  const auto& format = format_of(dtype);
  const GuardedTensor input(ctx, "input", ctx.random().away_from_zero(shape, 0.5, 2), dtype,
                            layout);
  const auto incoming = ctx.input("gradient", ctx.random().uniform(shape, -2, 2), dtype);
  ctx.backend().seed(ctx.device(), ctx.random().bits() >> 1U);

  const auto output = at::dropout(input.tensor().requires_grad_(), probability, true);
  output.backward(incoming);

  const auto kept = to_array(output).map([](double x) { return x == 0 ? 0.0 : 1.0; });
  const auto scaled = [&](Array values) {
    Expected expected(shape);
    for (int64_t i = 0; i < kept.size(); ++i) {
      if (kept[i] == 1) expected[i] = held(values[i], format) / (1 - probability);
    }
    return expected;
  };
  ctx.expect_close("output", output, scaled(input.values()));
  ctx.expect_close("gradient", input.tensor().grad(), scaled(to_array(incoming)));
  expect_count(ctx, "zeroed", std::ranges::count(kept.values, 0), kept.size(), probability,
               probability);
  expect_independent(ctx, kept,
                     to_array(at::dropout(input.tensor().detach(), probability, true).ne(0)), 0,
                     probability, probability);
  ctx.expect_same("output when not training", at::dropout(input.tensor(), probability, false),
                  input.tensor());
  input.expect_unchanged(ctx);
}
ASSAY_CASE(operators, dropout)
    .over(floating_dtypes(),
          Axis<double>("probability", {{"tenth", 0.1}, {"half", 0.5}, {"most", 0.9}}),
          named_values<Layout>("layout", {Layout::kContiguous, Layout::kTransposed, Layout::kGapped,
                                          Layout::kChannelsLast, Layout::kOffset}))
    .sampled();

}  // namespace
}  // namespace assay::ops
