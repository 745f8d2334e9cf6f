// Which dtype goes where.
#include "harness/torch/training/autocast.h"

#include <mutex>

#include "fixtures/axes/dtypes.h"
#include "fixtures/axes/strategies.h"
#include "fixtures/checks/step_checks.h"
#include "harness/torch/dispatch/kernels.h"
#include "harness/worker/api/case.h"

namespace assay::precision_suite {
namespace {

using at::Tensor;

/// What a module saw in one forward.
struct ForwardRecord {
  at::ScalarType input;
  at::ScalarType output;
  std::optional<at::ScalarType> autocast;
};

/// Runs a forward and a backward, and checks the dtypes inside and outside the module.
void expect_contract(Context& ctx, Strategy& strategy, at::ScalarType inside,
                     at::ScalarType weights) {
  const auto problem = boring_problem(ctx.random(), 4);
  std::mutex mutex;
  std::vector<ForwardRecord> sightings;
  problem.model.network->set_hook([&](const Tensor& input, const Tensor& output) {
    const std::scoped_lock lock(mutex);
    sightings.push_back(
        {input.scalar_type(), output.scalar_type(), Autocast::current(input.device().type())});
    return output;
  });
  strategy.setup(problem.model.network);

  const auto output = strategy(problem.samples.inputs);
  strategy.precision().backward(output.sum());

  ctx.expect_equal("forwards", sightings.size(), strategy.own_devices().size());
  for (const auto& seen : sightings) {
    ctx.expect_equal("input inside", seen.input, inside);
    ctx.expect_equal("output inside", seen.output, inside);
    ctx.expect_equal("autocast inside", seen.autocast,
                     inside == weights ? std::nullopt : std::optional(inside));
  }
  ctx.expect("autocast outside", !Autocast::current(output.device().type()), "is on");
  ctx.expect_equal("batch", problem.samples.inputs.scalar_type(), at::kFloat);
  ctx.expect_equal("output outside", output.scalar_type(),
                   inside == at::kDouble ? at::kDouble : at::kFloat);
  for (const auto& parameter : strategy.module()->parameters()) {
    ctx.expect_equal("weight", parameter.scalar_type(), weights);
    ctx.expect_equal("gradient", parameter.grad().scalar_type(), weights);
  }
}

// Inside, in dp's replica threads too, the module sees and returns the precision's dtype, with
// autocast on only if it is mixed. Outside, mixed precision leaves everything in fp32. And a step
// in that precision is right.
void dtype_contract(Context& outer, StrategyKind kind, Precision precision) {
  on_every_rank(outer, kind, [&](Context& ctx) {
    expect_contract(ctx, *make_strategy(ctx, kind, precision), compute_dtype(precision),
                    parameter_dtype(precision));
    fit_checked(ctx, make_strategy(ctx, kind, precision),
                boring_problem(ctx.random(), int64_t{4} * ctx.world_size()), 4);
  });
}
ASSAY_CASE(precision, dtype_contract).over(all_strategies(), all_precisions());

// On the CPU, precision 16 means bf16, with a warning.
void cpu_16_is_bf16(Context& ctx) {
  const auto [strategy, warnings] =
      connect({.accelerator = "cpu", .precision = "16-mixed"}, accelerators(ctx), {});
  ctx.expect_equal("warnings", warnings.size(), 1);
  expect_contract(ctx, *strategy, at::kBFloat16, at::kFloat);
}
ASSAY_CASE(precision, cpu_16_is_bf16).configuration_only();

enum class ResultType : uint8_t { kLow, kFloat, kDouble, kLong };

/// `wide` is fp32, and `low` has the autocast dtype. Both are 4 by 4.
struct Expression {
  ResultType gives;
  Tensor (*of)(const Tensor& wide, const Tensor& low);
  /// An operator on which vendors' lists differ. Where it has a rule and CUDA has none, or the
  /// other way round, it gives the low dtype.
  const char* disputed = nullptr;
  bool is_listed_for_cuda = true;
};

Axis<Expression> expressions() {
  using enum ResultType;
  using In = const Tensor&;
  return {
      "operator",
      {{"mm", {kLow, [](In wide, In) { return at::mm(wide, wide); }}},
       {"matmul", {kLow, [](In wide, In low) { return at::matmul(wide, low); }}},
       {"addmm", {kLow, [](In wide, In low) { return at::addmm(wide, low, wide); }}},
       {"bmm",
        {kLow, [](In wide, In low) { return at::bmm(wide.unsqueeze(0), low.unsqueeze(0)); }}},
       {"linear", {kLow, [](In wide, In low) { return at::linear(low, wide, wide.select(0, 0)); }}},
       {"conv2d",
        {kLow,
         [](In wide, In) { return at::conv2d(wide.view({1, 4, 2, 2}), wide.view({4, 4, 1, 1})); }}},
       {"mse_loss",
        {kFloat, [](In, In low) { return at::mse_loss(low, low.t()); }, "aten::mse_loss"}},
       {"l1_loss", {kFloat, [](In, In low) { return at::l1_loss(low, low.t()); }, "aten::l1_loss"}},
       {"prod", {kFloat, [](In, In low) { return low.prod(1); }, "aten::prod.dim_int"}},
       {"cat_widest", {kFloat, [](In wide, In low) { return at::cat({low, wide}); }}},
       {"addcmul_widest", {kFloat, [](In wide, In low) { return at::addcmul(low, wide, low); }}},
       {"addcmul_low", {kLow, [](In, In low) { return at::addcmul(low, low, low); }}},
       {"relu_low", {kLow, [](In, In low) { return low.relu(); }}},
       {"relu_wide", {kFloat, [](In wide, In) { return wide.relu(); }, "aten::relu", false}},
       {"mm_fp64",
        {kDouble, [](In wide, In) { return at::mm(wide.to(at::kDouble), wide.to(at::kDouble)); }},
        {.fp64 = true}},
       {"prod_int64", {kLong, [](In wide, In) { return wide.to(at::kLong).prod(1); }}}}};
}

// Each class of operator gets its dtype: low, fp32, the widest of its inputs, or unchanged. Small
// whole numbers make every result exact.
void autocast_operators(Context& ctx, const Expression& expression, at::ScalarType dtype) {
  const auto a = ctx.random().integers({4, 4}, -3, 3);
  const auto b = ctx.random().integers({4, 4}, -3, 3);
  const auto expected = expression.of(to_tensor(a, at::kDouble), to_tensor(b, at::kDouble));
  const auto wide = ctx.input("wide", a, at::kFloat);
  const auto low = ctx.input("low", b, dtype);

  const auto type = ctx.device().type();
  const bool has_own_lists = ctx.backend_info().external || ctx.backend_info().simulated;
  const bool differs =
      has_own_lists && expression.disputed != nullptr &&
      has_autocast_kernel(expression.disputed, type) != expression.is_listed_for_cuda;
  const auto gives = differs ? ResultType::kLow : expression.gives;

  const Autocast autocast(type, dtype);
  const auto result = expression.of(wide, low);

  ctx.expect_equal(
      "dtype", result.scalar_type(),
      std::array{dtype, at::kFloat, at::kDouble, at::kLong}.at(static_cast<size_t>(gives)));
  // A mean of whole numbers need not be exact in 16 bits.
  if (differs) {
    const Autocast off(type, std::nullopt);
    ctx.expect_same("result", result, expression.of(wide.to(dtype), low));
    return;
  }
  ctx.expect_close("result", result, exactly(to_array(expected)));
}
ASSAY_CASE(precision, autocast_operators)
    .over(expressions(), dtypes({at::kHalf, at::kBFloat16}))
    .run_if({.amp = true});

// A weight that is used twice in one region gets both gradients, and the next region sees the
// weight's new value, not the cached cast.
void weight_cache(Context& ctx, at::ScalarType dtype) {
  const auto weight = ctx.input("weight", Array({2, 3}, 1), at::kFloat).requires_grad_();
  const auto input = ctx.input("input", Array({1, 3}, 2), at::kFloat);
  const auto twice = [&] {
    const Autocast autocast(ctx.device().type(), dtype);
    return at::linear(input, weight) + at::linear(input, weight);
  };

  twice().sum().backward();
  weight.detach().add_(1);

  ctx.expect_close("gradient", weight.grad(), Expected({2, 3}, 4));
  ctx.expect_close("output after an update", twice(), Expected({1, 2}, 24));
}
ASSAY_CASE(precision, weight_cache).over(dtypes({at::kHalf, at::kBFloat16})).run_if({.amp = true});

// A weight whose first use in a region was without gradients still gets one from its second.
void weight_cache_after_no_grad(Context& ctx, at::ScalarType dtype) {
  const auto weight = ctx.input("weight", Array({2, 3}, 1), at::kFloat).requires_grad_();
  const auto input = ctx.input("input", Array({1, 3}, 2), at::kFloat).requires_grad_();
  const Autocast autocast(ctx.device().type(), dtype);
  {
    const at::NoGradGuard no_grad;
    ctx.expect_close("output without gradients", at::linear(input.detach(), weight),
                     Expected({1, 2}, 6));
  }

  at::linear(input, weight).sum().backward();

  ctx.expect_close("gradient of the weight", weight.grad(), Expected({2, 3}, 2));
}
ASSAY_CASE(precision, weight_cache_after_no_grad)
    .over(dtypes({at::kHalf, at::kBFloat16}))
    .run_if({.amp = true});

}  // namespace
}  // namespace assay::precision_suite
