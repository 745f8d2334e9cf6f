// Behaviour that PyTorch documents or calls intended, and that may surprise someone who trains.
#include "fixtures/checks/hazard.h"
#include "harness/worker/api/case.h"

namespace assay::ops {
namespace {

at::Tensor filled(Context& ctx, const Shape& shape, double value,
                  at::ScalarType dtype = at::kFloat) {
  return ctx.input("self", Array(shape, value), dtype);
}

void norm_overflows(Context& ctx) {
  expect_right_or_hazard(
      ctx, filled(ctx, {4}, 3e19).norm(), 6e19, HUGE_VAL,
      "An fp32 norm is infinite if the squares overflow, which they do from 2e19 on.");
}

void norm_underflows(Context& ctx) {
  expect_right_or_hazard(ctx, filled(ctx, {4}, 3e-24).norm(), 6e-24, 0,
                         "An fp32 norm is 0 if the squares underflow, which they do below 3e-23.");
}

void every_target_ignored(Context& ctx) {
  expect_right_or_hazard(
      ctx, at::cross_entropy_loss(filled(ctx, {2, 3}, 1), filled(ctx, {2}, -100, at::kLong)), 0,
      NAN, "The mean cross-entropy of a batch whose targets are all ignored is NaN.");
}

void every_logit_masked(Context& ctx) {
  expect_right_or_hazard(ctx, filled(ctx, {3}, -HUGE_VAL).softmax(0), 0, NAN,
                         "The softmax of a row that is masked throughout is NaN.");
}

void fp8_overflows(Context& ctx) {
  ctx.skip_if_unimplemented([&] {
    expect_right_or_hazard(
        ctx, filled(ctx, {67}, 500).to(at::kFloat8_e4m3fn).to(at::kFloat), 448, NAN,
        "A cast to fp8 (e4m3) gives NaN beyond the format's range, and does not saturate.");
  });
}

void hazard(Context& ctx, void (*check)(Context&)) { check(ctx); }
ASSAY_CASE(operators, hazard)
    .over(Axis<void (*)(Context&)>("behaviour", {{"norm_overflows", norm_overflows},
                                                 {"norm_underflows", norm_underflows},
                                                 {"every_target_ignored", every_target_ignored},
                                                 {"every_logit_masked", every_logit_masked},
                                                 {"fp8_overflows", fp8_overflows}}))
    .from(Level::kStandard);

}  // namespace
}  // namespace assay::ops
