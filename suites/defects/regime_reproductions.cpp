// The defects of operators at special values, scales and sizes.
#include "fixtures/operators/attention_kernels.h"
#include "harness/platform/host.h"
#include "harness/torch/dispatch/gradients.h"
#include "suites/defects/reproduction.h"

namespace assay::defects_suite {
namespace {

at::Tensor listed_floats(Context& ctx, const std::vector<float>& values) {
  return at::tensor(values).to(ctx.device());
}

void expect_listed(Context& ctx, const at::Tensor& actual, const std::vector<float>& values) {
  expect_alike(ctx, actual.flatten(), at::tensor(values));
}

// The index names no place for the 4. An error would be right, too.
void scatter_reduce_broadcasts_a_short_index(Context& ctx, bool trigger) {
  const auto source = listed_floats(ctx, {2, 4}).requires_grad_();
  const auto output = listed_floats(ctx, {1}).scatter_reduce(
      0, zero_indices(ctx, 1), source.slice(0, 0, trigger ? 2 : 1), "prod");
  expect_listed(ctx, gradient_of(source, output), {1, 0});
}
ASSAY_REPRODUCTION(scatter_reduce_broadcasts_a_short_index);

void scatter_maximum_counts_excluded_self(Context& ctx, bool trigger) {
  const auto source = listed_floats(ctx, {2}).requires_grad_();
  const auto base = listed_floats(ctx, {trigger ? 2.0F : 3.0F});
  expect_near(
      ctx, gradient_of(source, base.scatter_reduce(0, zero_indices(ctx, 1), source, "amax", false)),
      1);
}
ASSAY_REPRODUCTION(scatter_maximum_counts_excluded_self);

void singular_determinant_has_no_gradient(Context& ctx, bool trigger) {
  const float last = trigger ? 4 : 5;
  const auto matrix = listed_floats(ctx, {1, 2, 2, last}).requires_grad_();
  expect_listed(ctx, gradient_of(matrix, matrix.view({2, 2}).det()), {last, -2, -2, 1});
}
ASSAY_REPRODUCTION(singular_determinant_has_no_gradient);

// Each result is the element that it was copied from, so that element's gradient counts the copies.
void resize_gradient_ignores_scale_factor(Context& ctx, bool trigger) {
  const auto input = listed_floats(ctx, {0, 1}).requires_grad_();
  const auto output =
      at::upsample_nearest1d(input.view({1, 1, 2}), Shape{2}, std::optional(trigger ? 1.4 : 1.0));
  expect_alike(ctx, gradient_of(input, output)[1], output.sum());
}
ASSAY_REPRODUCTION(resize_gradient_ignores_scale_factor);

void layer_norm_cancels_in_constant_rows(Context& ctx, bool trigger) {
  const auto weight = listed_floats(ctx, {1}).requires_grad_();
  expect_near(
      ctx,
      gradient_of(weight, at::layer_norm(listed_floats(ctx, {trigger ? 1e6F : 0}), {1}, weight)),
      0);
}
ASSAY_REPRODUCTION(layer_norm_cancels_in_constant_rows);

// The point lies on pixel 771, which bf16 does not hold.
void grid_sample_rounds_its_coordinates(Context& ctx, bool trigger) {
  const auto image = at::zeros({1, 1, 1, 1029}, narrow_if(trigger, ctx));
  image.select(3, 771).fill_(1);
  const auto point = at::full({1, 1, 1, 2}, 0.5, image.options());
  const auto output = at::grid_sampler(image.requires_grad_(), point, 0, 0, /*align_corners=*/true);
  expect_near(ctx, output, 1);
  expect_near(ctx, gradient_of(image, output).select(3, 771), 1);
}
ASSAY_REPRODUCTION(grid_sample_rounds_its_coordinates);

void causal_attention_needs_a_positive_scale(Context& ctx, bool trigger) {
  const ops::OnlyAttentionKernel only(at::SDPBackend::flash_attention);
  const auto ones = at::ones({1, 2, 64, 64}, floats_on(ctx).dtype(at::kHalf));
  expect_near(
      ctx,
      at::scaled_dot_product_attention(ones, ones, ones, {}, 0, true, trigger ? -0.125 : 0.125), 1);
}
ASSAY_REPRODUCTION(causal_attention_needs_a_positive_scale);

void weight_norm_has_a_wrong_second_derivative(Context& ctx, bool trigger) {
  const auto second_derivative = [&](bool fused) {
    const auto v = listed_floats(ctx, {0.6F, 0.8F}).view({1, 2}).requires_grad_();
    const auto g = at::ones({1, 1}, floats_on(ctx));
    const auto weight = fused ? at::_weight_norm(v, g) : v * g / v.norm();
    const auto direction = listed_floats(ctx, {1, 0}).view({1, 2});
    return gradients_of(gradients_of({weight}, {v}, {direction}, true), {v}, {direction}).front();
  };
  expect_alike(ctx, second_derivative(trigger), second_derivative(false));
}
ASSAY_REPRODUCTION(weight_norm_has_a_wrong_second_derivative);

// An odd power of two is 1/8 more than a multiple of 3/8.
void fmod_of_huge_quotients_is_nan(Context& ctx, bool trigger) {
  expect_near(ctx, at::full({64}, trigger ? 0x1p127 : 0x1p101, floats_on(ctx)).fmod(0.375), 0.125);
}
ASSAY_REPRODUCTION(fmod_of_huge_quotients_is_nan);

void pixel_shuffle_keeps_an_empty_shape(Context& ctx, bool trigger) {
  const int64_t batch = trigger ? 0 : 1;
  ctx.expect_equal("shape",
                   at::pixel_unshuffle(at::ones({batch, 1, 2, 2}, floats_on(ctx)), 2).sizes().vec(),
                   {batch, 4, 1, 1});
}
ASSAY_REPRODUCTION(pixel_shuffle_keeps_an_empty_shape);

void view_as_real_refuses_some_gradients(Context& ctx, bool trigger) {
  const auto parts = at::ones({2}, floats_on(ctx)).requires_grad_();
  const auto output = at::view_as_real(at::view_as_complex(parts) * 2);
  bool throws = false;
  try {
    output.backward(at::ones({4}, floats_on(ctx)).narrow(0, trigger ? 1 : 2, 2));
  } catch (const c10::Error&) {
    throws = true;
  }
  ctx.expect("result", !throws, "the backward pass throws");
}
ASSAY_REPRODUCTION(view_as_real_refuses_some_gradients);

void fft_refuses_expanded_tensors(Context& ctx, bool trigger) {
  const auto ones = at::ones({}, floats_on(ctx)).expand({12});
  expect_near(ctx, at::real(at::fft_rfft(trigger ? ones : ones.contiguous()))[0], 12);
}
ASSAY_REPRODUCTION(fft_refuses_expanded_tensors);

// --- Processors with wider vectors.

bool skips_without(const std::string& instructions) {
  const bool lacks = !contains(probe_cpu().instruction_sets, instructions);
  if (lacks) Context::skip("it takes a processor with " + instructions);
  return lacks;
}

void gelu_loses_the_ends_of_bf16(Context& ctx, bool trigger) {
  if (skips_without("avx512f")) return;
  const double value = trigger ? 0x1p127 : 0x1p126;
  expect_near(ctx, at::gelu(at::full({64}, value, floats_on(ctx).dtype(at::kBFloat16))), value);
}
ASSAY_REPRODUCTION(gelu_loses_the_ends_of_bf16);

void product_reads_past_odd_rows(Context& ctx, bool trigger) {
  if (skips_without("amx_bf16")) return;
  const auto options = floats_on(ctx).dtype(at::kBFloat16);
  const auto rows = at::full({27, 134}, trigger ? NAN : 7, options).slice(1, 0, 67).fill_(1);
  expect_near(ctx, rows.mm(at::ones({67, 19}, options)), 67);
}
ASSAY_REPRODUCTION(product_reads_past_odd_rows);

void conv3d_drops_its_terms(Context& ctx, bool trigger) {
  if (skips_without("amx_bf16")) return;
  const auto options = narrow_if(trigger, ctx);
  expect_near(ctx,
              at::conv3d(at::ones({2, 3, 1, 2, 4}, options), at::ones({3, 3, 3, 3, 3}, options),
                         at::zeros({3}, options), 1, 1)
                  .select(4, 1),
              18);
}
ASSAY_REPRODUCTION(conv3d_drops_its_terms);

void narrow_fp16_convolution_crashes(Context& ctx, bool trigger) {
  if (skips_without("avx512_fp16")) return;
  const auto options = narrow_if(trigger, ctx, at::kHalf);
  const auto input = at::ones({2, 3, 6, 1}, options).requires_grad_();
  const auto weight = at::ones({8, 3, 3, 1}, options).requires_grad_();
  const auto bias = at::ones({8}, options).requires_grad_();
  expect_near(ctx, gradient_of(bias, at::conv2d(input, weight, bias, 3, 2, 2)), 8);
}
ASSAY_REPRODUCTION(narrow_fp16_convolution_crashes);

}  // namespace
}  // namespace assay::defects_suite
