// The defects of what LibTorch lends to a backend that has no kernel of its own, and those of
// OpenReg, the example that such backends start from.
#include "harness/torch/dispatch/kernels.h"
#include "harness/torch/training/autocast.h"
#include "suites/defects/reproduction.h"

namespace assay::defects_suite {
namespace {

// --- LibTorch's generic kernels, and its fallback to the host. The lazy backend has some
// of these defects in kernels that it registers as its own.

/// A vendor's own kernel may fail a trigger in the same way, and must not be excused.
bool skips_for_own_kernel(Context& ctx, std::initializer_list<const char*> operators) {
  const auto* own = std::ranges::find_if(
      operators, [&](const char* name) { return has_kernel(name, ctx.device()); });
  if (own != operators.end()) Context::skip(std::string("The backend has its own ") + *own);
  return own != operators.end();
}

constexpr const char* kLayerNorm = "aten::native_layer_norm";
constexpr const char* kGroupNorm = "aten::native_group_norm";

void generic_norms_round_to_16_bits(Context& ctx, bool trigger) {
  if (skips_for_own_kernel(ctx, {kLayerNorm, kGroupNorm})) return;
  const auto options = narrow_if(trigger, ctx);
  const auto input = at::tensor({-1.0, 1.0, 3.0}).to(options).view({1, 3});
  const double normalized = std::sqrt(1.5);
  // The bias cancels all but the last bits of the normalised value.
  const auto bias = at::full({3}, -1.21875, options);
  expect_near(ctx, at::layer_norm(input, {3}, at::ones({3}, options), bias, 0)[0][2],
              normalized - 1.21875);
}
ASSAY_REPRODUCTION(generic_norms_round_to_16_bits);

void lazy_group_norm_widens_its_output(Context& ctx, bool trigger) {
  const auto input = at::ones({2, 4, 2}, narrow_if(true, ctx));
  const auto weight = at::ones({4}, narrow_if(!trigger, ctx));
  ctx.expect_equal("result", at::group_norm(input, 2, weight, weight).scalar_type(), at::kBFloat16);
}
ASSAY_REPRODUCTION(lazy_group_norm_widens_its_output);

void generic_norms_widen_their_output(Context& ctx, bool trigger) {
  if (!skips_for_own_kernel(ctx, {kLayerNorm, kGroupNorm}))
    lazy_group_norm_widens_its_output(ctx, trigger);
}
ASSAY_REPRODUCTION(generic_norms_widen_their_output);

void generic_layer_norm_of_no_rows_is_detached(Context& ctx, bool trigger) {
  if (skips_for_own_kernel(ctx, {kLayerNorm})) return;
  const auto weight = at::ones({2}, floats_on(ctx)).requires_grad_();
  const auto input = at::ones({trigger ? 0 : 1, 2}, floats_on(ctx)).requires_grad_();
  ctx.expect("result", at::layer_norm(input, {2}, weight).requires_grad(), "has no gradient");
}
ASSAY_REPRODUCTION(generic_layer_norm_of_no_rows_is_detached);

void generic_group_norm_refuses_channels_last(Context& ctx, bool trigger) {
  if (skips_for_own_kernel(ctx, {kGroupNorm})) return;
  const auto format = trigger ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
  const auto input = at::ones({2, 4, 3, 3}, floats_on(ctx)).contiguous(format);
  const auto ones = at::ones({4}, floats_on(ctx));
  expect_near(ctx, at::group_norm(input, 2, ones, ones), 1);
}
ASSAY_REPRODUCTION(generic_group_norm_refuses_channels_last);

void lazy_group_norm_refuses_empty_batches(Context& ctx, bool trigger) {
  const auto input = at::ones({trigger ? 0 : 1, 4, 3}, floats_on(ctx));
  ctx.expect_equal("result", to_array(at::group_norm(input, 2)).size(), input.numel());
}
ASSAY_REPRODUCTION(lazy_group_norm_refuses_empty_batches);

void generic_group_norm_refuses_empty_batches(Context& ctx, bool trigger) {
  if (!skips_for_own_kernel(ctx, {kGroupNorm})) lazy_group_norm_refuses_empty_batches(ctx, trigger);
}
ASSAY_REPRODUCTION(generic_group_norm_refuses_empty_batches);

void lazy_loses_running_statistics(Context& ctx, bool trigger) {
  const auto mean = at::zeros({1}, floats_on(ctx));
  const auto results = at::native_batch_norm(at::full({2, 1}, 3, floats_on(ctx)), {}, {}, mean,
                                             at::ones_like(mean), true, /*momentum=*/1, 1e-5);
  expect_near(ctx, trigger ? mean : std::get<1>(results), 3);
}
ASSAY_REPRODUCTION(lazy_loses_running_statistics);

// The operator's schema does not say that it writes to them, so they are not copied back.
void fallback_loses_running_statistics(Context& ctx, bool trigger) {
  if (!skips_for_own_kernel(ctx, {"aten::native_batch_norm"}))
    lazy_loses_running_statistics(ctx, trigger);
}
ASSAY_REPRODUCTION(fallback_loses_running_statistics);

// XLA and the lazy backend each bring an autograd function of their own for it.
void max_pool_has_no_second_derivative(Context& ctx, bool trigger) {
  const auto input = sent(ctx, at::tensor({1.0, 2.0}).view({1, 1, 1, 1, 2})).requires_grad_();
  const auto pooled = trigger ? at::max_pool3d(input, {1, 1, 2}) : input.amax(-1);
  expect_near(ctx, differentiated_twice(input, pooled), 1);
}
ASSAY_REPRODUCTION(max_pool_has_no_second_derivative);

// --- OpenReg.

void openreg_abs_takes_only_fp32(Context& ctx, bool trigger) {
  expect_near(ctx, at::full({2}, -2, narrow_if(trigger, ctx)).abs(), 2);
}
ASSAY_REPRODUCTION(openreg_abs_takes_only_fp32);

void openreg_attention_computes_nothing(Context& ctx, bool trigger) {
  const auto values = at::full({1, 1, 2, 8}, 3, floats_on(ctx));
  expect_near(ctx,
              trigger ? at::scaled_dot_product_attention(values, values, values)
                      : std::get<0>(at::_scaled_dot_product_attention_math(values, values, values)),
              3);
}
ASSAY_REPRODUCTION(openreg_attention_computes_nothing);

void openreg_autocast_knows_only_mm(Context& ctx, bool trigger) {
  const auto ones = at::ones({2, 2}, floats_on(ctx));
  const Autocast autocast(ctx.device().type(), at::kBFloat16);
  const auto product = trigger ? at::addmm(ones, ones, ones) : at::mm(ones, ones);
  ctx.expect_equal("result", product.scalar_type(), at::kBFloat16);
}
ASSAY_REPRODUCTION(openreg_autocast_knows_only_mm);

}  // namespace
}  // namespace assay::defects_suite
