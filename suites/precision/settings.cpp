// Training with the precision switches as people have them.
#include "fixtures/axes/settings.h"

#include "fixtures/axes/strategies.h"
#include "fixtures/checks/step_checks.h"
#include "harness/worker/api/case.h"

namespace assay::precision_suite {
namespace {

// Every step's gradients are the reference's, within what TF32 and reduced-precision sums may lose.
void trains_with_settings(Context& ctx, Settings settings, Precision precision, MakeProblem make) {
  constexpr int64_t kSteps = 2;
  constexpr int64_t kBatch = 8;
  const auto in_effect = switch_to(ctx, MathSettings::of(settings));
  fit_checked(ctx, make_strategy(ctx, StrategyKind::kSingle, precision),
              make(ctx.random(), kSteps * kBatch), kBatch, {}, {.settings = in_effect});
}
ASSAY_CASE(precision, trains_with_settings)
    .over(settings_axis({Settings::kDefaults, Settings::kFast}),
          precisions({Precision::k32True, Precision::k16Mixed, Precision::kBf16Mixed}), models())
    .sampled(3);

}  // namespace
}  // namespace assay::precision_suite
