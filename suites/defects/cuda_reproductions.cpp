// The defects of CUDA's operators: read in their source, reported upstream, or seen in a rehearsal.
#include "fixtures/operators/attention_kernels.h"
#include "suites/defects/reproduction.h"

namespace assay::defects_suite {
namespace {

void cumsum_sums_in_16_bits(Context& ctx, bool trigger) {
  expect_near(ctx, at::ones({1024, 2}, narrow_if(trigger, ctx)).cumsum(0)[-1], 1024);
}
ASSAY_REPRODUCTION(cumsum_sums_in_16_bits);

void hard_activations_are_fp32(Context& ctx, bool trigger) {
  const auto input = at::zeros({1}, floats_on(ctx).dtype(at::kDouble));
  ctx.expect_close("result", trigger ? at::hardsigmoid(input) : (input + 3) / 6,
                   Expected({1}, {0.5, 1e-12}));
}
ASSAY_REPRODUCTION(hard_activations_are_fp32);

void weight_norm_is_fp32(Context& ctx, bool trigger) {
  const auto v = at::ones({1, 2}, floats_on(ctx).dtype(at::kDouble));
  ctx.expect_close("result",
                   trigger ? at::_weight_norm(v, at::ones({1, 1}, v.options())) : v / v.norm(),
                   Expected({1, 2}, {std::sqrt(0.5), 1e-12}));
}
ASSAY_REPRODUCTION(weight_norm_is_fp32);

void avg_pool_misreads_channels_last(Context& ctx, bool trigger) {
  const auto gradient_for = [&](at::MemoryFormat format) {
    const auto input = wavy(ctx, {2, 3, 7, 9}, 1).contiguous(format).requires_grad_();
    const auto output = at::avg_pool2d(input, 3, 2, 1);
    output.backward(wavy(ctx, output.sizes(), 2.5));
    return input.grad();
  };
  expect_alike(
      ctx, gradient_for(trigger ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous),
      gradient_for(at::MemoryFormat::Contiguous));
}
ASSAY_REPRODUCTION(avg_pool_misreads_channels_last);

void batch_norm_loses_strided_statistics(Context& ctx, bool trigger) {
  const auto ones = at::ones({3}, floats_on(ctx));
  const auto mean = at::zeros({6}, floats_on(ctx)).slice(0, 0, trigger ? 6 : 3, trigger ? 2 : 1);
  at::batch_norm(at::ones({2, 3, 4, 4}, floats_on(ctx)), ones, ones, mean, ones.clone(), true, 0.5,
                 1e-5, true);
  expect_near(ctx, mean, 0.5);
}
ASSAY_REPRODUCTION(batch_norm_loses_strided_statistics);

void attention_sees_through_a_full_mask(Context& ctx, bool trigger) {
  const ops::OnlyAttentionKernel only(trigger ? at::SDPBackend::cudnn_attention
                                              : at::SDPBackend::math);
  const auto ones = at::ones({1, 2, 8, 8}, floats_on(ctx).dtype(at::kBFloat16));
  const auto mask = at::zeros({8, 8}, floats_on(ctx).dtype(at::kBool));
  expect_near(ctx, at::scaled_dot_product_attention(ones, ones, ones, mask), 0);
}
ASSAY_REPRODUCTION(attention_sees_through_a_full_mask);

void cudnn_attention_of_no_batch_is_undefined(Context& ctx, bool trigger) {
  const ops::OnlyAttentionKernel only(at::SDPBackend::cudnn_attention);
  const auto ones = at::ones({trigger ? 0 : 1, 2, 8, 8}, floats_on(ctx).dtype(at::kBFloat16));
  ctx.expect("there is an output", at::scaled_dot_product_attention(ones, ones, ones).defined());
}
ASSAY_REPRODUCTION(cudnn_attention_of_no_batch_is_undefined);

// No case has this shape, so the first call builds the graph that the second one gets.
void cudnn_attention_caches_gradient_strides(Context& ctx, bool trigger) {
  const ops::OnlyAttentionKernel only(at::SDPBackend::cudnn_attention);
  const auto keys = wavy(ctx, {1, 2, 23, 24}, 1).to(at::kBFloat16);
  const auto gradient_for = [&](const at::Tensor& incoming) {
    const auto values = keys.clone().requires_grad_();
    at::scaled_dot_product_attention(keys, keys, values).backward(incoming);
    return values.grad();
  };
  const auto gapped = wavy(ctx, {1, 2, 23, 48}, 2.5).to(at::kBFloat16).slice(3, 0, 24);
  const auto first = gradient_for(gapped.contiguous());
  expect_alike(ctx, gradient_for(trigger ? gapped : gapped.contiguous()), first);
}
ASSAY_REPRODUCTION(cudnn_attention_caches_gradient_strides);

// The stride of a dimension of size 1 means nothing, and the choice of kernel does not look at it.
void efficient_attention_refuses_one_head(Context& ctx, bool trigger) {
  const ops::OnlyAttentionKernel only(at::SDPBackend::efficient_attention);
  const auto ones = at::ones({2, 1, 8, 8}, floats_on(ctx).dtype(at::kHalf));
  const auto keys = ones.as_strided(ones.sizes(), {64, trigger ? 1 : 64, 8, 1});
  try {
    expect_near(ctx, at::scaled_dot_product_attention(ones, keys, ones), 1);
  } catch (const c10::Error& error) {
    if (error.msg().find("no kernel found to launch") == std::string::npos) throw;
    ctx.expect("a kernel is launched", false);
  }
}
ASSAY_REPRODUCTION(efficient_attention_refuses_one_head);

void embedding_of_no_tokens_fails(Context& ctx, bool trigger) {
  const auto table = at::ones({1, 1}, floats_on(ctx)).requires_grad_();
  const auto rows = at::embedding(table, zero_indices(ctx, 0), -1, /*scale_grad_by_freq=*/trigger);
  expect_near(ctx, gradient_of(table, rows), 0);
}
ASSAY_REPRODUCTION(embedding_of_no_tokens_fails);

}  // namespace
}  // namespace assay::defects_suite
