// Clipping between a backward and a step, under every strategy.
#include "fixtures/axes/strategies.h"
#include "fixtures/checks/step_checks.h"
#include "harness/worker/api/case.h"

namespace assay::clipping_suite {
namespace {

constexpr int64_t kRows = 2;
constexpr int64_t kInputs = 32;

/// Lightning's fixture after one backward: a bias-free Linear(32, 2) with weights of 0.01, under
/// Adam at 0.1, whose loss is the sum of its outputs. Each rank takes two of the rows.
class AfterOneBackward {
 public:
  AfterOneBackward(Context& ctx, StrategyKind kind, Precision precision, const Array& rows)
      : ctx_(&ctx),
        strategy_(set_up(ctx, kind, precision)),
        optimizer_(strategy_->module()->parameters(), {.algorithm = Algorithm::kAdam, .lr = 0.1}) {
    auto& plugin = strategy_->precision();
    plugin.backward(
        (*strategy_)(to_tensor(rows, at::kFloat).narrow(0, kRows * ctx.rank(), kRows)).sum());
    const auto* mixed = dynamic_cast<const MixedPrecision*>(&plugin);
    unscaled_ = gradient() / (mixed == nullptr ? 1 : mixed->loss_scale());

    // Each column's gradient is the sum of its inputs, averaged over the ranks.
    const auto& format = format_of(compute_dtype(precision));
    Expected expected({2, kInputs});
    for (int64_t i = 0; i < expected.size(); ++i) {
      Sum sum(accumulator_of(compute_dtype(precision)));
      for (int64_t row = 0; row < rows.shape[0]; ++row)
        sum += Approx(rows[(row * kInputs) + (i % kInputs)]).rounded(format).rounded(format);
      expected[i] = sum.total() / ctx.world_size();
    }
    ctx.expect_close("gradient", unscaled_, expected);
  }

  [[nodiscard]] const at::Tensor& unscaled_gradient() const { return unscaled_; }
  [[nodiscard]] at::Tensor gradient() const { return optimizer_.parameters().front().grad(); }

  at::Tensor clip(const Clipping& clipping) {
    return strategy_->precision().clip_gradients(optimizer_, clipping);
  }

  /// The step that follows uses the clipped gradient, and does not unscale it again.
  void expect_step() {
    const UpdateCheck check(optimizer_.state());
    const auto clipped = snapshot({gradient()});
    strategy_->precision().step(optimizer_);
    check.expect_update(*ctx_, clipped);
    expect_same_on_all_ranks(*ctx_, strategy_->communicator(), "weights", optimizer_.parameters());
  }

 private:
  static std::shared_ptr<Strategy> set_up(Context& ctx, StrategyKind kind, Precision precision) {
    auto strategy = make_strategy(ctx, kind, precision);
    strategy->setup(linear(Array({2, kInputs}, 0.01)));
    return strategy;
  }

  Context* ctx_;
  std::shared_ptr<Strategy> strategy_;
  Optimizer optimizer_;
  at::Tensor unscaled_;
};

/// With Lightning's inputs of 0.1, and with inputs that differ by rank, replica and column.
void for_both_inputs(Context& outer, StrategyKind kind, Precision precision,
                     void (*check)(Context&, AfterOneBackward&)) {
  on_every_rank(outer, kind, [&](Context& ctx) {
    const Shape shape = {kRows * ctx.world_size(), kInputs};
    for (const auto& [name, rows] :
         {std::pair("inputs of 0.1", Array(shape, 0.1)),
          std::pair("varied inputs", ctx.random().away_from_zero(shape, 0.25, 2))}) {
      const auto part = ctx.during(name);
      AfterOneBackward model(ctx, kind, precision, rows);
      check(ctx, model);
      model.expect_step();
    }
  });
}

Axis<Precision> clipped_precisions() {
  return precisions({Precision::k32True, Precision::k16Mixed, Precision::kBf16Mixed});
}

// Clipping to half the gradient's norm halves every element, whatever the loss scale.
void by_norm(Context& outer, StrategyKind kind, Precision precision) {
  for_both_inputs(outer, kind, precision, [](Context& ctx, AfterOneBackward& model) {
    const auto norm = reference::total_norm({model.unscaled_gradient()}, 2);

    const auto returned = model.clip({.max_norm = norm.value / 2});

    ctx.expect_close("norm", returned, scalar(norm));
    ctx.expect_close(
        "clipped", model.gradient(),
        reference::clipped_by_norm(held(model.unscaled_gradient()), norm, norm.value / 2));
  });
}
ASSAY_CASE(clipping, by_norm).over(all_strategies(), clipped_precisions());

// Clipping to half the largest magnitude caps the true gradient there, and leaves the rest alone.
void by_value(Context& outer, StrategyKind kind, Precision precision) {
  for_both_inputs(outer, kind, precision, [](Context& ctx, AfterOneBackward& model) {
    const double limit = reference::total_norm({model.unscaled_gradient()}, HUGE_VAL).value / 2;

    model.clip({.max_value = limit});

    ctx.expect_close("clipped", model.gradient(),
                     reference::clipped_by_value(model.unscaled_gradient(), limit));
  });
}
ASSAY_CASE(clipping, by_value).over(all_strategies(), clipped_precisions());

// The trainer clips after it has accumulated, averaged and unscaled. So every strategy clips the
// gradient that one device has for the whole batch.
void after_unscaling(Context& outer, StrategyKind kind, Precision precision) {
  constexpr int64_t kBatch = 3;
  on_every_rank(outer, kind, [&](Context& ctx) {
    const auto problem = mlp_problem(ctx.random(), 4 * kBatch * ctx.world_size());
    fit_checked(ctx, make_strategy(ctx, kind, precision), problem, kBatch,
                {.accumulate_grad_batches = 2, .clipping = Clipping{.max_norm = 0.01}},
                {.single_device = true});
  });
}
ASSAY_CASE(clipping, after_unscaling).over(all_strategies(), clipped_precisions()).sampled();

}  // namespace
}  // namespace assay::clipping_suite
