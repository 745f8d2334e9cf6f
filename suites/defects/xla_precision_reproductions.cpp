// Where PyTorch/XLA gives fewer bits than the dtype promises, as seen with its CPU client.
#include "suites/defects/reproduction.h"

namespace assay::defects_suite {
namespace {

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

void xla_large_products_sum_in_fp16(Context& ctx, bool trigger) {
  const int64_t size = trigger ? 256 : 64;
  auto rows = at::ones({size, size});
  rows.select(1, 0).fill_(2048);
  const auto product = sent(ctx, rows, at::kHalf).mm(filled(ctx, {size, size}, 1, at::kHalf));
  expect_near(ctx, product, static_cast<double>(2047 + size));
}
ASSAY_REPRODUCTION(xla_large_products_sum_in_fp16);

void xla_mixes_16_bit_formats_in_one(Context& ctx, bool trigger) {
  const auto three = filled(ctx, {8}, 3, trigger ? at::kBFloat16 : at::kFloat);
  expect_within(ctx, filled(ctx, {8}, 1, at::kHalf) / three, 1.0 / 3, 1e-6);
}
ASSAY_REPRODUCTION(xla_mixes_16_bit_formats_in_one);

void xla_divides_integers_in_fp32(Context& ctx, bool trigger) {
  const double odd = (trigger ? 0x1p24 : 0x1p20) + 1;
  expect_within(ctx,
                at::floor_divide(filled(ctx, {1}, odd, at::kInt), filled(ctx, {1}, 1, at::kInt)),
                odd, 0);
}
ASSAY_REPRODUCTION(xla_divides_integers_in_fp32);

// It adds the logarithm of a half to the exponent, in place of halving the result.
void xla_cosh_rounds_its_exponent(Context& ctx, bool trigger) {
  const auto large = filled(ctx, {1}, 80.25);
  const double value = std::cosh(80.25);
  expect_within(ctx, trigger ? large.cosh() : large.exp() / 2, value, value * 5e-7);
}
ASSAY_REPRODUCTION(xla_cosh_rounds_its_exponent);

void xla_logarithms_have_fp32_constants(Context& ctx, bool trigger) {
  const auto eight = filled(ctx, {1}, 8, at::kDouble);
  expect_within(ctx, trigger ? eight.log2() : eight.log() / filled(ctx, {1}, 2, at::kDouble).log(),
                3, 1e-12);
}
ASSAY_REPRODUCTION(xla_logarithms_have_fp32_constants);

// Its series for small arguments is used down to 1 - sqrt(2), where it is 100 steps off.
void xla_log1p_loses_digits(Context& ctx, bool trigger) {
  const double value = trigger ? -0.4138 : -0.3;
  expect_within(ctx, filled(ctx, {1}, value, at::kDouble).log1p(), std::log1p(value), 2e-15);
}
ASSAY_REPRODUCTION(xla_log1p_loses_digits);

void xla_linspace_has_an_fp32_step(Context& ctx, bool trigger) {
  const int64_t steps = trigger ? 10 : 8;
  const auto points = at::linspace(0, 1, steps + 1, floats_on(ctx).dtype(at::kDouble));
  expect_within(ctx, points[1], 1.0 / static_cast<double>(steps), 1e-12);
}
ASSAY_REPRODUCTION(xla_linspace_has_an_fp32_step);

void xla_arange_adds_up_its_steps(Context& ctx, bool trigger) {
  const double step = trigger ? 0.1 : 0.125;
  const auto points = at::arange(0.0, 10000.5 * step, step, floats_on(ctx).dtype(at::kDouble));
  expect_within(ctx, points[10000], 10000 * step, 1e-11);
}
ASSAY_REPRODUCTION(xla_arange_adds_up_its_steps);

void xla_eigh_stops_early(Context& ctx, bool trigger) {
  const double coupling = trigger ? 1e-7 : 1e-4;
  const auto matrix =
      sent(ctx, at::tensor({1.0, coupling, coupling, 2.0}).view({2, 2}), at::kDouble);
  expect_near(ctx, std::get<1>(at::linalg_eigh(matrix))[0][1].abs(), coupling);
}
ASSAY_REPRODUCTION(xla_eigh_stops_early);

}  // namespace
}  // namespace assay::defects_suite
