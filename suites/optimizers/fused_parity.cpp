#include <algorithm>

#include "fixtures/axes/strategies.h"
#include "fixtures/checks/step_checks.h"
#include "harness/worker/api/case.h"

namespace assay::optimizers_suite {
namespace {

constexpr int64_t kWidth = 10;

/// Lightning's fixture: Linear(10, 10) under Adam at a rate of 1, with the summed L1 loss, in fp16.
class ScaledAdam {
 public:
  ScaledAdam(Context& ctx, const Module& network, Form form, double scale)
      : plugin_(std::make_shared<MixedPrecision>(Precision::k16Mixed,
                                                 ScalerOptions{.initial_scale = scale})),
        strategy_(make_strategy(ctx, StrategyKind::kSingle, plugin_)),
        optimizer_(set_up(network), {.algorithm = Algorithm::kAdam, .form = form, .lr = 1}) {}

  /// Checks the step against the reference, and returns whether it was taken.
  bool step(Context& ctx, const Samples& samples) {
    const double scale = plugin_->loss_scale();
    const UpdateCheck check(optimizer_.state());
    optimizer_.zero_grad();
    const auto output = (*strategy_)(samples.inputs);
    const auto errors = output - samples.targets.to(output.device());
    loss_ = errors.abs().sum();
    plugin_->backward(loss_);
    auto gradients = snapshot(gradient_slots(optimizer_.parameters()));
    const bool finite = std::ranges::all_of(to_array(flattened(gradients)).values,
                                            [](double x) { return std::isfinite(x); });
    for (auto& gradient : gradients) gradient /= scale;
    if (finite)
      ctx.expect_close("gradient", gradients.front(),
                       weight_gradient(to_array(errors), to_array(samples.inputs)));

    plugin_->step(optimizer_);

    check.expect_update(ctx, finite ? gradients : Tensors(gradients.size()));
    ctx.expect_equal("scale", plugin_->loss_scale(), finite ? scale : scale / 2);
    return finite;
  }

  /// Adam divides by the gradient's size, which would blow up any difference that is carried along.
  void adopt_state_of(const ScaledAdam& other) const {
    for (const auto& [mine, theirs] :
         {std::pair(strategy_->state_dict(), other.strategy_->state_dict()),
          std::pair(optimizer_.state_dict(), other.optimizer_.state_dict())}) {
      load_tensors(mine, {theirs.begin(), theirs.end()});
    }
  }

  [[nodiscard]] const at::Tensor& loss() const { return loss_; }
  [[nodiscard]] at::Tensor gradients() const {
    return flattened(gradient_slots(optimizer_.parameters()));
  }

 private:
  Tensors set_up(const Module& network) {
    strategy_->setup(network.clone());
    return strategy_->module()->parameters();
  }

  static Expected weight_gradient(const Array& errors, const Array& inputs) {
    const auto& half = format_of(at::kHalf);
    Expected gradient({kWidth, kWidth});
    for (int64_t i = 0; i < gradient.size(); ++i) {
      Sum sum(accumulator_of(at::kHalf));
      for (int64_t row = 0; row < kWidth; ++row) {
        const double error = errors[(row * kWidth) + (i / kWidth)];
        sum += error == 0
                   ? 0
                   : std::copysign(1, error) * half.round(inputs[(row * kWidth) + (i % kWidth)]);
      }
      gradient[i] = sum.total().rounded(half);
    }
    return gradient;
  }

  std::shared_ptr<MixedPrecision> plugin_;
  std::shared_ptr<Strategy> strategy_;
  Optimizer optimizer_;
  at::Tensor loss_;
};

// Under a scaler, fused and plain Adam skip the same steps, see the same losses and gradients, and
// each make the reference's update. From Lightning's scale of 65,536 the first steps overflow, so
// the case goes on until five have been taken.
void fused_parity_with_scaler(Context& ctx) {
  const auto network = linear(ctx.random(), kWidth, kWidth);
  const Samples samples{to_tensor(ctx.random().normal({kWidth, kWidth}), at::kFloat),
                        to_tensor(ctx.random().normal({kWidth, kWidth}), at::kFloat)};
  ScaledAdam plain(ctx, *network, Form::kSingleTensor, ScalerOptions().initial_scale);
  ScaledAdam fused(ctx, *network, Form::kFused, ScalerOptions().initial_scale);

  int taken = 0;
  int step = 0;
  // Ten normal inputs cannot overflow a gradient once the scale has been halved ten times.
  for (; taken < 5 && step < 15; ++step) {
    const auto part = ctx.during(fmt::format("step {}", step + 1));
    const bool stepped = [&] {
      const auto form = ctx.during("plain");
      return plain.step(ctx, samples);
    }();
    const auto form = ctx.during("fused");
    ctx.expect_equal("taken", fused.step(ctx, samples), stepped);
    ctx.expect_same("loss", fused.loss(), plain.loss());
    if (stepped) ctx.expect_same("unscaled gradients", fused.gradients(), plain.gradients());
    fused.adopt_state_of(plain);
    taken += stepped ? 1 : 0;
  }
  ctx.expect_equal("steps taken", taken, 5);
  ctx.expect_that("some steps were skipped", step, testing::Gt(taken));
}
ASSAY_CASE(optimizers, fused_parity_with_scaler).run_if({.fp16 = true, .amp = true});

}  // namespace
}  // namespace assay::optimizers_suite
