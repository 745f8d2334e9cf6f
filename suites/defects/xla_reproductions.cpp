// The defects of PyTorch/XLA, as seen with its CPU client.
#include <numbers>

#include "fixtures/operators/aten_call.h"
#include "suites/defects/reproduction.h"

namespace assay::defects_suite {
namespace {

/// Made on the host, so that XLA's compiler cannot work the result out from constants.
at::Tensor sent(Context& ctx, const at::Tensor& host, at::ScalarType dtype = at::kFloat) {
  return host.to(dtype).to(ctx.device());
}

at::Tensor filled(Context& ctx, at::IntArrayRef shape, double value,
                  at::ScalarType dtype = at::kFloat) {
  return sent(ctx, at::full(shape, value, at::kDouble), dtype);
}

at::ScalarType fp16_if(bool trigger) { return trigger ? at::kHalf : at::kFloat; }

// --- Fewer bits than the dtype promises.

void xla_flushes_subnormals(Context& ctx, bool trigger) {
  const double value = trigger ? 0x1p-126 : 0x1p-120;
  expect_near(ctx, filled(ctx, {1}, value) * filled(ctx, {1}, 0.5), value / 2);
}
ASSAY_REPRODUCTION(xla_flushes_subnormals);

// The exponential of 12 is beyond fp16, and the result is not.
void xla_rounds_every_step(Context& ctx, bool trigger) {
  expect_near(ctx, at::softplus(filled(ctx, {1}, 12, fp16_if(trigger))), 12);
}
ASSAY_REPRODUCTION(xla_rounds_every_step);

void xla_sums_in_16_bits(Context& ctx, bool trigger) {
  const auto ones = filled(ctx, {64, 64}, 1, trigger ? at::kBFloat16 : at::kFloat);
  expect_near(ctx, at::mse_loss(ones, at::zeros_like(ones), at::Reduction::Sum), 4096);
}
ASSAY_REPRODUCTION(xla_sums_in_16_bits);

// In fp16, 2048 and 1 add up to 2048.
void xla_convolutions_sum_in_fp16(Context& ctx, bool trigger) {
  auto input = at::ones({1, 64, 1, 1});
  input[0][0] = 2048;
  const auto dtype = fp16_if(trigger);
  expect_near(ctx, at::conv2d(sent(ctx, input, dtype), filled(ctx, {1, 64, 1, 1}, 1, dtype)), 2111);
}
ASSAY_REPRODUCTION(xla_convolutions_sum_in_fp16);

void xla_sums_broadcast_gradients_in_16_bits(Context& ctx, bool trigger) {
  const auto dtype = trigger ? at::kBFloat16 : at::kFloat;
  const auto bias = filled(ctx, {1}, 0, dtype).requires_grad_();
  // In bf16, 256 and 1 add up to 256.
  const auto incoming = at::ones({32, 1}).index_fill(0, at::zeros({1}, at::kLong), 256);
  (filled(ctx, {32, 1}, 0, dtype) + bias).backward(sent(ctx, incoming, dtype));
  expect_near(ctx, bias.grad(), 287);
}
ASSAY_REPRODUCTION(xla_sums_broadcast_gradients_in_16_bits);

void xla_bernoulli_draws_in_16_bits(Context& ctx, bool trigger) {
  ctx.backend().seed(ctx.device(), 1);
  auto draws = filled(ctx, {1 << 18}, 0, trigger ? at::kBFloat16 : at::kFloat);
  // About 26 are due, and more than 100 come once in 10^27 times.
  ctx.expect_that("result", std::ranges::count(to_array(draws.bernoulli_(1e-4)).values, 1),
                  testing::Le(100));
}
ASSAY_REPRODUCTION(xla_bernoulli_draws_in_16_bits);

void xla_gelu_has_fp32_constants(Context& ctx, bool trigger) {
  const auto one = filled(ctx, {1}, 1, at::kDouble);
  const double root_of_half = std::sqrt(0.5);
  ctx.expect_close(
      "result",
      trigger ? at::gelu(one) : (1 + at::erf(filled(ctx, {1}, root_of_half, at::kDouble))) / 2,
      Expected({1}, {(1 + std::erf(root_of_half)) / 2, 1e-12}));
}
ASSAY_REPRODUCTION(xla_gelu_has_fp32_constants);

void xla_norms_have_fp32_epsilon(Context& ctx, bool trigger) {
  const double epsilon = trigger ? 0.1 : 0.125;
  const auto signs = sent(ctx, at::tensor({-1.0, 1.0}), at::kDouble);
  ctx.expect_close("result", at::layer_norm(signs, {2}, {}, {}, epsilon).abs(),
                   Expected({2}, {1 / std::sqrt(1 + epsilon), 1e-13}));
}
ASSAY_REPRODUCTION(xla_norms_have_fp32_epsilon);

// Just above a tie of fp8, and within half a step of it in fp16.
void xla_rounds_twice_to_fp8(Context& ctx, bool trigger) {
  const auto value = filled(ctx, {1}, 1.0625 + (trigger ? 0x1p-20 : 0x1p-6));
  expect_near(ctx, value.to(at::kFloat8_e4m3fn).cpu().to(at::kFloat), 1.125);
}
ASSAY_REPRODUCTION(xla_rounds_twice_to_fp8);

void xla_log_sigmoid_loses_its_tail(Context& ctx, bool trigger) {
  const double value = trigger ? 20 : 2;
  expect_near(ctx, at::log_sigmoid(filled(ctx, {1}, value)), -std::log1p(std::exp(-value)));
}
ASSAY_REPRODUCTION(xla_log_sigmoid_loses_its_tail);

void xla_variance_cancels(Context& ctx, bool trigger) {
  const auto signs = at::tensor({-1.0, 1.0, -1.0, 1.0}).view({1, 4});
  const auto normalized = at::layer_norm(sent(ctx, signs + (trigger ? 30000 : 0)), {4});
  expect_near(ctx, normalized.abs(), 1);
}
ASSAY_REPRODUCTION(xla_variance_cancels);

// --- Wrong results.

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

// --- Errors on calls that PyTorch allows.

void xla_unscales_only_fp32(Context& ctx, bool trigger) {
  const auto gradient = filled(ctx, {2}, 4, fp16_if(trigger));
  auto found = filled(ctx, {1}, 0);
  at::_amp_foreach_non_finite_check_and_unscale_({gradient}, found, filled(ctx, {1}, 0.25));
  expect_near(ctx, gradient, 1);
}
ASSAY_REPRODUCTION(xla_unscales_only_fp32);

void xla_loss_weights_do_not_broadcast(Context& ctx, bool trigger) {
  const auto half = filled(ctx, {2, 3}, 0.5);
  const auto weight = trigger ? filled(ctx, {3}, 1) : filled(ctx, {2, 3}, 1);
  expect_near(ctx, at::binary_cross_entropy(half, half, weight), std::numbers::ln2);
}
ASSAY_REPRODUCTION(xla_loss_weights_do_not_broadcast);

void xla_frozen_batch_norm_has_no_gradient(Context& ctx, bool trigger) {
  const auto input = sent(ctx, at::tensor({-1.0, 1.0}).view({2, 1})).requires_grad_();
  const auto bias = filled(ctx, {1}, 0).requires_grad_();
  const auto output = at::batch_norm(input, filled(ctx, {1}, 1), bias, filled(ctx, {1}, 0),
                                     filled(ctx, {1}, 1), /*training=*/!trigger, 0.1, 1e-5, false);
  expect_near(ctx, gradient_of(bias, output), 2);
}
ASSAY_REPRODUCTION(xla_frozen_batch_norm_has_no_gradient);

void xla_dilated_max_pool_has_no_gradient(Context& ctx, bool trigger) {
  const auto input = filled(ctx, {1, 1, 3, 3}, 1).requires_grad_();
  const auto pooled = at::max_pool2d(input, 2, 1, 0, /*dilation=*/trigger ? 2 : 1);
  expect_near(ctx, gradient_of(input, pooled).sum(), static_cast<double>(pooled.numel()));
}
ASSAY_REPRODUCTION(xla_dilated_max_pool_has_no_gradient);

void xla_refuses_empty_tensors(Context& ctx, bool trigger) {
  const int64_t rows = trigger ? 0 : 1;
  const auto gathered = filled(ctx, {rows, 3}, 1).gather(1, filled(ctx, {rows, 2}, 0, at::kLong));
  ctx.expect_equal("result", to_array(gathered).size(), 2 * rows);
}
ASSAY_REPRODUCTION(xla_refuses_empty_tensors);

void xla_fused_optimizers_assert(Context& ctx, bool trigger) {
  const auto on = [&](double value) { return filled(ctx, {2}, value); };
  const auto parameter = on(2);
  if (trigger) {
    at::_fused_adam_({parameter}, {on(1)}, {on(0)}, {on(0)}, {}, {on(1)[0]}, /*lr=*/1.0, 0.9, 0.99,
                     0, 1e-8, false, false);
  } else {
    parameter.addcdiv_(on(1), on(1), -1);
  }
  expect_near(ctx, parameter, 1);
}
ASSAY_REPRODUCTION(xla_fused_optimizers_assert);

void xla_grouped_product_crashes(Context& ctx, bool trigger) {
  const auto ones = filled(ctx, {2, 8, 8}, 1);
  expect_near(
      ctx,
      trigger ? ops::call_aten("_grouped_mm", {ones, ones, {}, {}, {}}).front() : ones.bmm(ones),
      8);
}
ASSAY_REPRODUCTION(xla_grouped_product_crashes);

}  // namespace
}  // namespace assay::defects_suite
