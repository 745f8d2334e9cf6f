// Layer, RMS, group, instance and batch normalisation.
#include <algorithm>

#include "fixtures/axes/dtypes.h"
#include "fixtures/operators/table.h"
#include "fixtures/operators/windows.h"
#include "harness/torch/dispatch/gradients.h"
#include "harness/worker/api/case.h"

namespace assay::ops {
namespace {

// Places of the operands.
constexpr size_t kWeight = 1;
constexpr size_t kBias = 2;
constexpr size_t kRunningMean = 3;
constexpr size_t kRunningVariance = 4;
constexpr double kMomentum = 0.25;

/// Element `i` belongs to number `i / step % count`.
struct Stripes {
  int64_t step;
  int64_t count;

  [[nodiscard]] size_t of(int64_t i) const {
    // Processors divide 32 bits several times faster than 64.
    return static_cast<uint32_t>(i) / static_cast<uint32_t>(step) % static_cast<uint32_t>(count);
  }
};

struct Normalization {
  Stripes groups;    ///< What shares its statistics.
  Stripes channels;  ///< What shares a weight.
  double eps;
  bool wide_parameters;
  bool centred = true;
  bool training = true;
  bool spans_batch = false;    ///< Its statistics take in every repeat of the batch.
  int64_t parameter_hops = 0;  ///< Roundings of partial sums of the parameters' gradients.

  struct Statistics {
    Approx mean;
    Approx scale;
  };

  [[nodiscard]] std::vector<Sum> sums(const Reference& r, const Stripes& stripes) const {
    return std::vector(static_cast<size_t>(stripes.count), Sum(r.accumulator));
  }

  /// Adding up equal copies of a sum rounds alike each time, so those errors count in full.
  [[nodiscard]] Approx mean_of(const Reference& r, const Sum& sum) const {
    auto mean = sum.mean();
    if (spans_batch && r.repeats > 1) {
      mean.error += static_cast<double>(r.repeats) * r.accumulator.roundoff * sum.magnitudes() /
                    static_cast<double>(sum.count());
    }
    return mean;
  }

  /// After a step that may be a pass of its own over the tensor.
  static Approx stored(const Reference& r, const Approx& x) {
    return x.rounded(r.format).widened(r.accumulator);
  }

  /// Kernels keep the statistics in the parameters' dtype, and may use them as kept.
  [[nodiscard]] Approx kept(const Reference& r, const Approx& x) const {
    return wide_parameters ? x : stored(r, x);
  }

  [[nodiscard]] Approx inverse_deviation(const Approx& variance) const {
    // No correct variance is negative, however wide its bound.
    const double lowest = std::max(variance.value - variance.error, 0.0) + eps;
    const auto scale = 1 / sqrt(held(variance.value, *variance.format) + eps);
    return {scale.value, scale.error + (1 / std::sqrt(lowest)) - scale.value, scale.format};
  }

  void update(Reference& r, size_t operand, int64_t channel, const Approx& value) const {
    if (r.inputs.size() <= operand) return;
    auto& running = r.updates.try_emplace(operand, Shape{channels.count}).first->second;
    const auto old = wide_parameters ? r.wide(operand, channel) : r.narrow(operand, channel);
    running[channel] = (old * (1 - kMomentum)) + (kept(r, value) * kMomentum);
  }

  [[nodiscard]] std::vector<Statistics> statistics(Reference& r) const {
    std::vector<Statistics> all;
    if (!training) {
      for (int64_t c = 0; c < channels.count; ++c) {
        const auto scale = inverse_deviation(kept(r, r.wide(kRunningVariance, c)));
        all.push_back({r.wide(kRunningMean, c), kept(r, kept(r, scale))});
      }
      return all;
    }
    auto totals = sums(r, groups);
    auto squares = totals;
    for (int64_t i = 0; i < r.output.size() && centred; ++i) totals[groups.of(i)] += r.wide(0, i);
    for (const auto& total : totals)
      all.push_back({centred ? mean_of(r, total) : held(0, r.accumulator)});
    for (int64_t i = 0; i < r.output.size(); ++i) {
      const auto deviation = r.wide(0, i) - all[groups.of(i)].mean;
      squares[groups.of(i)] += deviation * deviation;
    }
    for (size_t g = 0; g < all.size(); ++g) {
      const auto freedom = static_cast<double>(squares[g].count() - 1);
      update(r, kRunningMean, static_cast<int64_t>(g), all[g].mean);
      update(r, kRunningVariance, static_cast<int64_t>(g), squares[g].total() / freedom);
      all[g] = {kept(r, all[g].mean), kept(r, inverse_deviation(mean_of(r, squares[g])))};
    }
    return all;
  }

  void operator()(Reference& r) const {
    const auto stats = statistics(r);
    const auto parameter_at = [&](size_t operand, int64_t i, double otherwise) {
      return r.inputs.size() > operand ? r.wide(operand, static_cast<int64_t>(channels.of(i)))
                                       : held(otherwise, r.accumulator);
    };
    std::vector<Approx> normalized(r.output.values.size());
    auto by_weight = sums(r, channels);
    auto by_bias = by_weight;
    auto shifts = sums(r, groups);
    auto stretches = shifts;
    for (int64_t i = 0; auto& z : normalized) {
      const auto& [mean, scale] = stats[groups.of(i)];
      // Kernels fold the mean into the bias, which cancels more than subtracting it first does.
      z = stored(r, r.wide(0, i) - mean) * scale;
      z.error += 8 * r.accumulator.roundoff * std::abs(mean.value * scale.value);
      z = stored(r, z);
      const auto incoming = held(r.incoming[i], r.accumulator);
      auto& gradient = r.gradients[0][i] = stored(r, incoming * parameter_at(kWeight, i, 1));
      r.output[i] = stored(r, z * parameter_at(kWeight, i, 1)) +
                    parameter_at(kBias, i, 0).rounded(r.accumulator);
      by_weight[channels.of(i)] += incoming * z;
      by_bias[channels.of(i)] += incoming;
      shifts[groups.of(i)] += gradient;
      stretches[groups.of(i++)] += gradient * z;
    }

    if (!r.backward) return;
    std::vector<Statistics> corrections;
    corrections.reserve(shifts.size());
    for (size_t g = 0; g < shifts.size(); ++g)
      corrections.push_back(
          {centred ? stored(r, mean_of(r, shifts[g])) : 0, stored(r, mean_of(r, stretches[g]))});
    for (int64_t i = 0; const auto& z : normalized) {
      const auto& [shift, stretch] = corrections[groups.of(i)];
      auto& gradient = r.gradients[0][i];
      gradient = (training ? gradient - shift - stored(r, z * stretch) : gradient) *
                 stats[groups.of(i++)].scale;
    }
    const auto total = [&](const Sum& sum) {
      return sum.total(r.format, parameter_hops + (wide_parameters ? 1 : 0));
    };
    if (r.inputs.size() > kWeight)
      std::ranges::transform(by_weight, r.gradients[kWeight].values.begin(), total);
    if (r.inputs.size() > kBias)
      std::ranges::transform(by_bias, r.gradients[kBias].values.begin(), total);
  }
};

bool has_fp32_parameters(const Setup& s) { return s.variant.ends_with("fp32_parameters"); }

Normalization normalization(const Setup& s, Stripes groups, Stripes channels) {
  return {groups, channels, s.is("large_eps") ? 0.5 : 1e-5, has_fp32_parameters(s)};
}

Problem normalize(std::string operation, const Setup& s, const Shape& shape, const Shape& channels,
                  Options options, const Normalization& reference) {
  options["eps"] = reference.eps;
  Problem problem{std::move(operation), {{"input", shape}}, std::move(options), shape, reference};
  const auto dtype = reference.wide_parameters ? std::optional(at::kFloat) : std::nullopt;
  if (!s.is("no_parameters")) {
    problem.operands.push_back(parameter("weight", channels, Domain::kAny, dtype));
    if (reference.centred)
      problem.operands.push_back(parameter("bias", channels, Domain::kAny, dtype));
  }
  problem.mixes_dtypes = reference.wide_parameters;
  return problem;
}

Problem over_features(const Setup& s, bool centred) {
  const auto features = s.is("two_dimensions") ? Shape{s.b, s.c} : Shape{s.c};
  const int64_t width = c10::multiply_integers(features);
  auto reference = normalization(s, {width, s.a * s.b * s.c / width}, {1, width});
  reference.centred = centred;
  return normalize(centred ? "layer_norm" : "rms_norm", s, {s.a, s.b, s.c}, features,
                   {{"normalized_shape", features}}, reference);
}

struct Images {
  explicit Images(const Setup& s, int64_t channels)
      : shape(with_leading(s.a, channels, image_of(s.c, 2))), positions(shape[2] * shape[3]) {}

  Shape shape;
  int64_t positions;
};

Problem over_groups(const Setup& s) {
  const int64_t channels = s.b + (s.b % 2);
  const int64_t groups = s.is("one_group") ? 1 : 2;
  const auto [shape, positions] = Images(s, channels);
  return normalize(
      "group_norm", s, shape, {channels}, {{"num_groups", groups}},
      normalization(s, {channels / groups * positions, s.a * groups}, {positions, channels}));
}

Problem over_instances(const Setup& s) {
  const auto [shape, positions] = Images(s, s.b);
  if (positions < 2 || s.a == 0) return {};
  auto reference = normalization(s, {positions, s.a * s.b}, {positions, s.b});
  // It is batch normalisation with the parameters repeated for each instance.
  reference.parameter_hops = s.a;
  return normalize("instance_norm", s, shape, {s.b},
                   {{"use_input_stats", true}, {"momentum", kMomentum}, {"cudnn_enabled", true}},
                   reference);
}

Problem over_batch(const Setup& s) {
  auto [shape, positions] = Images(s, s.b);
  if (s.is("rows")) {
    shape = {s.a * s.c, s.b};
    positions = 1;
  }
  if (s.a * s.c < 2) return {};
  auto reference = normalization(s, {positions, s.b}, {positions, s.b});
  reference.spans_batch = true;
  reference.training = !s.variant.starts_with("eval");
  auto problem = normalize(
      "batch_norm", s, shape, {s.b},
      {{"training", reference.training}, {"momentum", kMomentum}, {"cudnn_enabled", true}},
      reference);
  if (problem.operands.size() > kBias && !s.is("untracked")) {
    const auto dtype = problem.operands[kBias].dtype;
    problem.operands.push_back(parameter("running_mean", {s.b}, Domain::kAny, dtype).constant());
    problem.operands.push_back(
        parameter("running_var", {s.b}, Domain::kPositive, dtype).constant());
  }
  return problem;
}

/// The forms that exported and compiled graphs have.
Problem over_batch_as_exported(const Setup& s) {
  auto problem = over_batch(s);
  if (problem.operation.empty()) return {};
  problem.operation = s.is("eval")        ? "_native_batch_norm_legit_no_training"
                      : s.is("untracked") ? "_native_batch_norm_legit.no_stats"
                                          : "_native_batch_norm_legit";
  problem.options.erase("cudnn_enabled");
  if (s.is("eval")) problem.options.erase("training");
  return problem;
}

const Sizes kHiddenStates = {
    {"", "rows", "features"}, 2, false, {1, 3, 4096}, 2048, true, {1, 5, 4096}};

const OperatorRegistration kNormalizations({
    {"layer_norm",
     {"plain", "fp32_parameters", "no_parameters", "large_eps", "two_dimensions"},
     kHiddenStates,
     statistics_values(),
     [](const Setup& s) { return over_features(s, true); }},
    {"rms_norm",
     {"plain", "no_parameters", "large_eps", "two_dimensions"},
     {kHiddenStates.summed, 1, false, kHiddenStates.production, kHiddenStates.repeats, false,
      kHiddenStates.model},
     statistics_values(),
     [](const Setup& s) { return over_features(s, false); }},
    {"group_norm",
     {"plain", "fp32_parameters", "no_parameters", "large_eps", "one_group"},
     {{"batch", "", "positions"}, 1, false, {1, 64, 4096}, 32},
     statistics_values(),
     over_groups},
    {"instance_norm",
     {"plain", "fp32_parameters", "no_parameters", "large_eps"},
     {{"", "", "positions"}},
     statistics_values(),
     over_instances},
    {"batch_norm",
     {"untracked", "fp32_parameters", "plain", "no_parameters", "large_eps", "rows", "eval",
      "eval_fp32_parameters"},
     {{"batch", "", "positions"}, 2, false, {1, 64, 3136}, 64},
     statistics_values(),
     over_batch},
    {.name = "batch_norm_legit",
     .variants = {"plain", "untracked", "eval"},
     .values = statistics_values(),
     .pose = over_batch_as_exported,
     .light = true,
     .layouts = {"contiguous", "all_channels_last"}},
});

// A row of equal elements, whose sum is exact, is normalised to exact zeros however large they are.
void layer_norm_of_constant_rows(Context& ctx, at::ScalarType dtype, int64_t width) {
  const auto& format = format_of(dtype);
  const double level = std::min(format.round(1e6), 1000 * std::floor(format.largest / 1000));
  const Shape shape = {3, width};
  const auto input = ctx.input("input", Array(shape, level), dtype);
  const auto weight =
      ctx.input("weight", ctx.random().uniform({width}, 1, 2), dtype).requires_grad_();
  const auto incoming = ctx.input("gradient", ctx.random().uniform(shape, 1, 2), dtype);

  const auto output = at::layer_norm(input, {width}, weight);

  ctx.expect_close(c10::elementSize(dtype) == 2 ? "output in 16 bits" : "output", output,
                   Expected(shape));
  ctx.expect_close("gradient of weight", gradients_of({output}, {weight}, {incoming}).front(),
                   Expected({width}));
}
ASSAY_CASE(operators, layer_norm_of_constant_rows)
    .over(floating_dtypes(), numbers<int64_t>("width", {1, 2, 64}))
    .from(Level::kStandard);

}  // namespace
}  // namespace assay::ops
