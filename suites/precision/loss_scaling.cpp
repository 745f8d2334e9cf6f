// The gradient scaler, in fp16.
#include <cmath>

#include "fixtures/axes/dtypes.h"
#include "fixtures/axes/strategies.h"
#include "fixtures/checks/step_checks.h"
#include "harness/worker/api/case.h"

namespace assay::precision_suite {
namespace {

const Requirements kFp16Amp{.fp16 = true, .amp = true};

// Before each optimizer step the gradients, and the norm that is tracked, are the true ones,
// whether or not batches were accumulated; and no step is skipped.
void gradients_unscaled(Context& outer, StrategyKind kind, int accumulation) {
  constexpr int64_t kSteps = 3;
  // dp needs a row for each device.
  const int64_t batch = placement(kind).devices_in_one_process ? 2 : 1;
  on_every_rank(outer, kind, [&](Context& ctx) {
    const auto problem =
        boring_problem(ctx.random(), kSteps * accumulation * ctx.world_size() * batch);
    fit_checked(ctx, make_strategy(ctx, kind, Precision::k16Mixed), problem, batch,
                {.accumulate_grad_batches = accumulation, .track_grad_norm = 2});
  });
}
ASSAY_CASE(precision, gradients_unscaled)
    .over(all_strategies(), numbers("accumulation", {1, 2}))
    .run_if(kFp16Amp);

// When one rank overflows, every rank skips the step and halves its scale. The next step is taken.
void overflow_on_one_rank(Context& outer, StrategyKind kind, Form form) {
  on_every_rank(outer, kind, [&](Context& ctx) {
    const auto plugin = std::make_shared<MixedPrecision>(Precision::k16Mixed, kModestScale);
    const Model model{linear(Array({2, 3}, 0.25)),
                      [](Stage /*stage*/, const at::Tensor& output, const at::Tensor& /*targets*/) {
                        return output.sum();
                      },
                      {{.algorithm = Algorithm::kAdam, .form = form, .lr = 0.125}}};
    TrainerWorkload workload({make_strategy(ctx, kind, plugin), model});
    const auto train_on = [&](double value) {
      workload.trainer.begin_epoch({{at::full({2, 3}, value), at::zeros({2})}});
      workload.step();
    };
    const UpdateCheck start(workload.optimizer_state());

    // 4096 is finite in fp16, and so is the output. Only the scaled gradient is not.
    train_on(ctx.rank() == ctx.world_size() - 1 ? 4096 : 1);
    start.expect_update(ctx, Tensors(1), workload.optimizer_state());
    ctx.expect_equal("scale", plugin->loss_scale(), kModestScale.initial_scale / 2);

    const auto part = ctx.during("the next step");
    train_on(1);
    start.expect_update(ctx, {at::full({2, 3}, 2.0)}, workload.optimizer_state());
  });
}
ASSAY_CASE(precision, overflow_on_one_rank)
    .over(distributed_strategies(), named_values<Form>("form"))
    .run_if(kFp16Amp)
    .sampled();

/// How far into the gradients the bad element is.
Axis<double> positions() { return {"position", {{"first", 0}, {"middle", 0.5}, {"last", 1}}}; }

// One non-finite element anywhere skips the step and halves the scale, three good steps in a row
// double it, and a skip restarts that count.
void scale_schedule(Context& ctx, double poison, double position) {
  constexpr int64_t kSize = 1031;
  constexpr std::string_view kSteps = "ggXgggggggXXggg";
  const std::array<double, kSteps.size()> scales = {64,  64,  32, 32, 32, 64, 64, 64,
                                                    128, 128, 64, 32, 32, 32, 64};
  const Tensors parameters = {ctx.input("first", Array({kSize}), at::kFloat),
                              ctx.input("second", Array({kSize}), at::kFloat)};
  Optimizer optimizer(parameters, {.lr = 1});
  GradScaler scaler({.initial_scale = 64, .growth_interval = 3});

  double taken = 0;
  for (size_t step = 0; step < kSteps.size(); ++step) {
    const auto part = ctx.during(fmt::format("step {}", step + 1));
    Array values({2, kSize}, 1);
    if (kSteps[step] == 'X') values[std::lround(position * ((2 * kSize) - 1))] = poison;
    const auto gradients = scaler.scale(ctx.input("gradients", values, at::kFloat));
    for (const size_t i : {0U, 1U})
      parameters[i].mutable_grad() = gradients.select(0, static_cast<int64_t>(i)).clone();

    scaler.step(optimizer);
    scaler.update();
    ctx.backend().mark_step();

    taken += kSteps[step] == 'g' ? 1 : 0;
    ctx.expect_equal("scale", scaler.current_scale(), scales.at(step));
    ctx.expect_close("parameters", flattened(parameters), Expected({2 * kSize}, -taken));
  }
}
ASSAY_CASE(precision, scale_schedule).over(non_finite_values(), positions()).run_if({.amp = true});

// The scale stops growing where it would become infinite.
void scale_stays_finite(Context& ctx) {
  const auto parameter = ctx.input("parameter", Array({3}), at::kFloat);
  Optimizer optimizer({parameter}, {});
  GradScaler scaler({.initial_scale = 0x1p126, .growth_interval = 1});
  for (int step = 0; step < 2; ++step) {
    parameter.mutable_grad() = scaler.scale(at::zeros_like(parameter));
    scaler.step(optimizer);
    scaler.update();
    ctx.expect_equal("scale", scaler.current_scale(), 0x1p127);
  }
}
ASSAY_CASE(precision, scale_stays_finite).run_if({.amp = true});

// A gradient of 2^-28 is zero in fp16. Under the default scale it comes through exactly.
void small_gradients_survive(Context& ctx) {
  const auto gradient_under = [&](double scale) {
    const auto strategy =
        make_strategy(ctx, StrategyKind::kSingle,
                      make_precision_plugin(Precision::k16Mixed, {.initial_scale = scale}));
    strategy->setup(linear(Array({2, 3}, 1)));
    Optimizer optimizer(strategy->module()->parameters(), {});
    strategy->precision().backward((*strategy)(at::ones({1, 3})).sum() * 0x1p-28);
    strategy->precision().unscale(optimizer);
    return optimizer.parameters().front().grad();
  };
  ctx.expect_close("without scaling", gradient_under(1), Expected({2, 3}, 0));
  ctx.expect_close("with scaling", gradient_under(ScalerOptions().initial_scale),
                   Expected({2, 3}, 0x1p-28));
}
ASSAY_CASE(precision, small_gradients_survive).run_if(kFp16Amp);

}  // namespace
}  // namespace assay::precision_suite
