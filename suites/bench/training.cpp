// A whole training step of a transformer: forward, backward and AdamW.
#include "fixtures/axes/strategies.h"
#include "fixtures/workloads/shares.h"
#include "fixtures/workloads/transformer.h"
#include "harness/worker/api/case.h"
#include "harness/worker/api/timing.h"

namespace assay::bench_suite {
namespace {

Axis<StrategyKind> timed_strategies() {
  return {"strategy",
          {{"single", StrategyKind::kSingle},
           {"dp", StrategyKind::kDp, placement(StrategyKind::kDp), Level::kStandard},
           {"ddp",
            StrategyKind::kDdp,
            {.min_devices = 2, .rank_per_device = true, .collective = "any"}}}};
}

Timing time_training(Context& ctx, TransformerWorkload& workload) {
  return time_steps(ctx, [&] { workload.step(); });
}

// Scaling efficiency is a lone device's time for its rows, over the time that all take for theirs.
void training(Context& ctx, StrategyKind kind, Precision precision) {
  TransformerWorkload workload(ctx,
                               make_strategy(ctx, kind, TransformerWorkload::plugin(precision)));

  const auto timing = time_training(ctx, workload);

  workload.checked_step(ctx);
  auto rate = timing.rate(static_cast<double>(workload.tokens() * ctx.world_size()), "tokens/s");
  rate.figures = {{{"step_ms", 1e3 * timing.median}}};
  if (kind != StrategyKind::kSingle) {
    TransformerWorkload lone(ctx, TransformerWorkload::alone(ctx, precision));
    (*rate.figures)["scaling_efficiency"] = time_training(ctx, lone).median / timing.median;
  }
  ctx.record({rate, kShareWithHost});
}
ASSAY_CASE(bench, training)
    .over(timed_strategies(),
          precisions({Precision::k32True, Precision::kBf16Mixed, Precision::k16Mixed}));

}  // namespace
}  // namespace assay::bench_suite
