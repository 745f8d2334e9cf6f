// Calls that PyTorch allows and that fail on PyTorch/XLA, as seen with its CPU client.
#include <numbers>

#include "fixtures/operators/aten_call.h"
#include "suites/defects/reproduction.h"

namespace assay::defects_suite {
namespace {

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

void xla_scatter_of_a_number_needs_a_short_index(Context& ctx, bool trigger) {
  const auto index = filled(ctx, {trigger ? 3 : 2}, 0, at::kLong);
  expect_near(ctx, filled(ctx, {2}, 1).scatter(0, index, 5)[0], 5);
}
ASSAY_REPRODUCTION(xla_scatter_of_a_number_needs_a_short_index);

void xla_empty_diagonal_has_no_gradient(Context& ctx, bool trigger) {
  const int64_t size = trigger ? 1 : 2;
  const auto matrix = filled(ctx, {size, size}, 1).requires_grad_();
  expect_near(ctx, gradient_of(matrix, matrix.diagonal(1)).sum(), static_cast<double>(size - 1));
}
ASSAY_REPRODUCTION(xla_empty_diagonal_has_no_gradient);

void xla_cannot_pack_sequences(Context& ctx, bool trigger) {
  const auto [data, sizes] =
      at::_pack_padded_sequence(filled(ctx, {2, 1, 1}, 3), at::full({1}, 2, at::kLong), false);
  const auto padded =
      at::_pad_packed_sequence(data, trigger ? sizes : at::ones({2}, at::kLong), false, 0, 2);
  expect_near(ctx, std::get<0>(padded), 3);
}
ASSAY_REPRODUCTION(xla_cannot_pack_sequences);

void xla_irfft_has_no_second_derivative(Context& ctx, bool trigger) {
  const auto parts = filled(ctx, {3, 2}, 1).requires_grad_();
  const auto signal = at::fft_irfft(at::view_as_complex(parts));
  // Either is the transform of a constant spectrum, at its first point.
  expect_near(ctx, trigger ? differentiated_twice(parts, signal)[0] : signal[0], 1);
}
ASSAY_REPRODUCTION(xla_irfft_has_no_second_derivative);

void xla_any_refuses_no_columns(Context& ctx, bool trigger) {
  const int64_t columns = trigger ? 0 : 1;
  const auto found = at::any(filled(ctx, {5, 3, columns}, 1), at::OptionalIntArrayRef(Shape{0}));
  ctx.expect_equal("result", to_array(found).size(), 3 * columns);
}
ASSAY_REPRODUCTION(xla_any_refuses_no_columns);

}  // namespace
}  // namespace assay::defects_suite
