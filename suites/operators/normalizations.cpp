// Layer, RMS, group, instance and batch normalisation.
#include <algorithm>

#include "fixtures/axes/dtypes.h"
#include "fixtures/operators/normalization_reference.h"
#include "fixtures/operators/table.h"
#include "fixtures/operators/windows.h"
#include "harness/torch/dispatch/gradients.h"
#include "harness/worker/api/case.h"

namespace assay::ops {
namespace {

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
  return normalize(
      "instance_norm", s, shape, {s.b},
      {{"use_input_stats", true}, {"momentum", reference.momentum}, {"cudnn_enabled", true}},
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
      {{"training", reference.training}, {"momentum", reference.momentum}, {"cudnn_enabled", true}},
      reference);
  if (problem.operands.size() > Normalization::kBias && !s.is("untracked")) {
    const auto dtype = problem.operands[Normalization::kBias].dtype;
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
