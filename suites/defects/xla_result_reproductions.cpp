// The wrong results of PyTorch/XLA, as seen with its CPU client.
#include "suites/defects/reproduction.h"

namespace assay::defects_suite {
namespace {

void xla_batch_norm_widens_its_output(Context& ctx, bool trigger) {
  const auto weight = filled(ctx, {3}, 1);
  const auto input = filled(ctx, {12}, 1, at::kBFloat16).as_strided({2, 3}, {trigger ? 6 : 3, 1});
  const auto output = at::batch_norm(input, weight, weight, {}, {},
                                     /*training=*/true, 0.1, 1e-5, false);
  ctx.expect_equal("result", output.scalar_type(), at::kBFloat16);
}
ASSAY_REPRODUCTION(xla_batch_norm_widens_its_output);

void xla_maximum_does_not_widen(Context& ctx, bool trigger) {
  const auto beyond_fp16 = filled(ctx, {1}, 0x1p20, trigger ? at::kBFloat16 : at::kFloat);
  expect_near(ctx, at::maximum(filled(ctx, {1}, 1, at::kHalf), beyond_fp16), 0x1p20);
}
ASSAY_REPRODUCTION(xla_maximum_does_not_widen);

void xla_misplaces_writes_to_gapped_views(Context& ctx, bool trigger) {
  const auto add_to_a_view = [&](at::Tensor buffer) {
    buffer.as_strided({6, 7}, {trigger ? 14 : 7, 1}, 64).add_(1);
    return buffer;
  };
  expect_alike(ctx, add_to_a_view(filled(ctx, {256}, 0)), add_to_a_view(at::zeros({256})));
}
ASSAY_REPRODUCTION(xla_misplaces_writes_to_gapped_views);

void xla_elu_has_a_wrong_gradient(Context& ctx, bool trigger) {
  const auto input = filled(ctx, {1}, trigger ? -2 : 2).requires_grad_();
  expect_near(ctx, gradient_of(input, at::elu(input)), trigger ? std::exp(-2) : 1);
}
ASSAY_REPRODUCTION(xla_elu_has_a_wrong_gradient);

void xla_extrema_hide_nan(Context& ctx, bool trigger) {
  const auto values = sent(ctx, at::tensor({std::nan(""), 1.0, 2.0, 3.0}));
  const auto result = trigger ? values.amax(0) + values.flip(0).amax(0) : values.sum();
  ctx.expect("result", std::isnan(to_array(result)[0]), "is not NaN");
}
ASSAY_REPRODUCTION(xla_extrema_hide_nan);

void xla_clamp_makes_infinity_finite(Context& ctx, bool trigger) {
  const auto infinity = filled(ctx, {1}, HUGE_VAL);
  const auto clamped = at::clamp(infinity, 0, trigger ? std::nullopt : std::optional(HUGE_VAL));
  ctx.expect("result", std::isinf(to_array(clamped)[0]), "is finite");
}
ASSAY_REPRODUCTION(xla_clamp_makes_infinity_finite);

void xla_batch_norm_tracks_biased_variance(Context& ctx, bool trigger) {
  const auto mean = filled(ctx, {1}, 0);
  const auto variance = filled(ctx, {1}, 0);
  const auto input = sent(ctx, at::tensor({1.0, 3.0}).view({2, 1}));
  at::batch_norm(input, {}, {}, mean, variance, /*training=*/true, /*momentum=*/1, 1e-5, false);
  expect_near(ctx, trigger ? variance : mean, 2);
}
ASSAY_REPRODUCTION(xla_batch_norm_tracks_biased_variance);

void xla_embedding_bag_max_starts_at_zero(Context& ctx, bool trigger) {
  constexpr int64_t kMax = 2;
  const double value = trigger ? -1 : 1;
  const auto bags = at::embedding_bag(filled(ctx, {1, 1}, value), zero_indices(ctx, 2),
                                      zero_indices(ctx, 1), false, kMax);
  expect_near(ctx, std::get<0>(bags), value);
}
ASSAY_REPRODUCTION(xla_embedding_bag_max_starts_at_zero);

void xla_beta_zero_spreads_nan(Context& ctx, bool trigger) {
  const auto one = filled(ctx, {1, 1, 1}, 1);
  expect_near(ctx, at::baddbmm(filled(ctx, {1, 1, 1}, trigger ? NAN : 5), one, one, /*beta=*/0), 1);
}
ASSAY_REPRODUCTION(xla_beta_zero_spreads_nan);

void xla_loss_scale_overflows(Context& ctx, bool trigger) {
  auto scale = filled(ctx, {1}, trigger ? 0x1p127 : 0x1p126);
  auto steps = filled(ctx, {1}, 0, at::kInt);
  at::_amp_update_scale_(scale, steps, filled(ctx, {1}, 0), 2, 0.5, /*growth_interval=*/1);
  expect_near(ctx, scale, 0x1p127);
}
ASSAY_REPRODUCTION(xla_loss_scale_overflows);

void xla_exponential_leaves_its_range(Context& ctx, bool trigger) {
  ctx.backend().seed(ctx.device(), 1);
  const auto draws = to_array(filled(ctx, {1 << 16}, 0, fp16_if(trigger)).exponential_());
  ctx.expect("result",
             std::ranges::all_of(draws.values, [](double x) { return std::isfinite(x) && x >= 0; }),
             "a draw is negative or infinite");
}
ASSAY_REPRODUCTION(xla_exponential_leaves_its_range);

void xla_native_dropout_scales_by_the_wrong_share(Context& ctx, bool trigger) {
  const double probability = trigger ? 0.75 : 0.5;
  ctx.backend().seed(ctx.device(), 1);
  const auto output = std::get<0>(at::native_dropout(filled(ctx, {1024}, 1), probability, true));
  expect_near(ctx, output.max(), 1 / (1 - probability));
}
ASSAY_REPRODUCTION(xla_native_dropout_scales_by_the_wrong_share);

void xla_where_does_not_promote(Context& ctx, bool trigger) {
  const auto other = filled(ctx, {2}, 2.5);
  const auto chosen = at::where(filled(ctx, {2}, 0, at::kBool),
                                filled(ctx, {2}, 1, trigger ? at::kInt : at::kFloat), other);
  expect_near(ctx, chosen, 2.5);
}
ASSAY_REPRODUCTION(xla_where_does_not_promote);

void xla_shifts_by_a_number_widen(Context& ctx, bool trigger) {
  const auto one = filled(ctx, {1}, 1, at::kInt);
  const auto shifted = trigger ? at::bitwise_left_shift(one, 1) : at::bitwise_left_shift(one, one);
  ctx.expect_equal("result", shifted.scalar_type(), at::kInt);
}
ASSAY_REPRODUCTION(xla_shifts_by_a_number_widen);

void xla_drops_imaginary_parts(Context& ctx, bool trigger) {
  const auto number = at::view_as_complex(at::tensor({3.0, 4.0}).view({1, 2}));
  const auto back = sent(ctx, number, trigger ? at::kComplexDouble : at::kComplexFloat).cpu();
  expect_near(ctx, at::imag(back), 4);
}
ASSAY_REPRODUCTION(xla_drops_imaginary_parts);

void xla_svd_transposes_the_batch(Context& ctx, bool trigger) {
  const auto shape = trigger ? Shape{3, 2, 2} : Shape{2, 2};
  const auto matrices = sent(ctx, at::eye(2).expand(shape).contiguous());
  ctx.expect_equal("result", std::get<2>(at::linalg_svd(matrices)).sizes().vec(), shape);
}
ASSAY_REPRODUCTION(xla_svd_transposes_the_batch);

void xla_resize_ignores_scale_factor(Context& ctx, bool trigger) {
  const std::vector scales = {1.0, trigger ? 0.6 : 0.5};
  const auto row = at::arange(4.0).view({1, 1, 1, 4});
  expect_alike(ctx, at::upsample_nearest2d(sent(ctx, row), {}, scales),
               at::upsample_nearest2d(row, {}, scales));
}
ASSAY_REPRODUCTION(xla_resize_ignores_scale_factor);

void xla_unsafe_split_forgets_its_view(Context& ctx, bool trigger) {
  const auto view = sent(ctx, at::arange(8.0)).as_strided({4}, {1}, 2);
  expect_near(ctx, (trigger ? view.unsafe_split(1) : view.split(1)).front(), 2);
}
ASSAY_REPRODUCTION(xla_unsafe_split_forgets_its_view);

}  // namespace
}  // namespace assay::defects_suite
