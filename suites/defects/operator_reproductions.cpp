// The defects of single operators, as seen on the processor.
#include <ATen/Parallel.h>

#include "harness/platform/host.h"
#include "suites/defects/reproduction.h"

namespace assay::defects_suite {
namespace {

// --- Sums that are kept in 16 bits.

void layer_norm_sums_in_16_bits(Context& ctx, bool trigger) {
  const auto bias = at::zeros({40}, floats_on(ctx)).requires_grad_();
  const auto input = at::ones({8192, 40}, narrow_if(trigger, ctx));
  expect_near(ctx, gradient_of(bias, at::layer_norm(input, {40}, at::ones_like(bias), bias)), 8192);
}
ASSAY_REPRODUCTION(layer_norm_sums_in_16_bits);

// Processors with bf16 instructions may lack those for fp16, and then have it only there.
void convolution_sums_in_16_bits(Context& ctx, bool trigger) {
  for (const auto narrow : {at::kBFloat16, at::kHalf}) {
    const auto weight = at::ones({1, 1, 1, 1}, narrow_if(trigger, ctx, narrow)).requires_grad_();
    expect_near(
        ctx, gradient_of(weight, at::conv2d(at::ones({4096, 1, 1, 1}, weight.options()), weight)),
        4096);
  }
}
ASSAY_REPRODUCTION(convolution_sums_in_16_bits);

void embedding_sums_in_16_bits(Context& ctx, bool trigger) {
  const auto table = at::ones({1, 1}, narrow_if(trigger, ctx)).requires_grad_();
  const auto incoming = at::full({3072, 1}, 0.0625, table.options());
  incoming[0] = 1024;
  at::embedding(table, zero_indices(ctx, 3072)).backward(incoming);
  expect_near(ctx, table.grad(), 1216);
}
ASSAY_REPRODUCTION(embedding_sums_in_16_bits);

void embedding_bag_sums_in_16_bits(Context& ctx, bool trigger) {
  const auto table = at::ones({1, 1}, narrow_if(trigger, ctx)).requires_grad_();
  const auto bags = at::embedding_bag(table, zero_indices(ctx, 1024), zero_indices(ctx, 1));
  expect_near(ctx, gradient_of(table, std::get<0>(bags)), 1024);
}
ASSAY_REPRODUCTION(embedding_bag_sums_in_16_bits);

void nll_loss_sums_in_16_bits(Context& ctx, bool trigger) {
  const auto scores = at::full({15, 1}, -1, narrow_if(trigger, ctx));
  scores[1] = -256;
  expect_near(ctx, at::nll_loss(scores, zero_indices(ctx, 15), {}, at::Reduction::Sum), 270);
}
ASSAY_REPRODUCTION(nll_loss_sums_in_16_bits);

void flash_attention_sums_in_16_bits(Context& ctx, bool trigger) {
  constexpr int64_t kQueries = 1 << 18;
  const auto value = at::ones({1, 1, 1, 2}, narrow_if(trigger, ctx)).requires_grad_();
  const auto queries = at::ones({1, 1, kQueries, 2}, value.options());
  expect_near(ctx,
              gradient_of(value, at::scaled_dot_product_attention(queries, value.detach(), value)),
              kQueries);
}
ASSAY_REPRODUCTION(flash_attention_sums_in_16_bits);

// One thread's half sums to 257, which bf16 does not hold, and the other's to -256.
void threads_sum_in_16_bits(Context& ctx, bool trigger) {
  if (at::get_num_threads() == 1) return Context::skip("it takes several threads");
  const auto terms = at::zeros({1 << 16}, narrow_if(trigger, ctx));
  terms[0] = 256;
  terms[1] = 1;
  terms[-1] = -256;
  expect_near(ctx, terms.sum(), 1);
}
ASSAY_REPRODUCTION(threads_sum_in_16_bits);

// A bag of 256 ones and a zero, whose size becomes 256 in bf16.
void embedding_bag_rounds_its_count(Context& ctx, bool trigger) {
  constexpr int64_t kMean = 1;
  const auto table = at::arange(2, narrow_if(trigger, ctx)).view({2, 1});
  const auto indices = zero_indices(ctx, 257) + 1;
  indices[0] = 0;
  ctx.expect_close(
      "result", std::get<0>(at::embedding_bag(table, indices, zero_indices(ctx, 1), false, kMean)),
      Expected({1, 1}, {256.0 / 257, 1e-3}));
}
ASSAY_REPRODUCTION(embedding_bag_rounds_its_count);

// --- Results that fp16 holds, of steps that it does not.

constexpr int64_t kPastFp16 = 70000;

void log_softmax_overflows(Context& ctx, bool trigger) {
  expect_near(ctx, at::zeros({kPastFp16}, narrow_if(trigger, ctx, at::kHalf)).log_softmax(0),
              -std::log(kPastFp16));
}
ASSAY_REPRODUCTION(log_softmax_overflows);

void logsumexp_overflows(Context& ctx, bool trigger) {
  expect_near(ctx, at::zeros({kPastFp16}, narrow_if(trigger, ctx, at::kHalf)).logsumexp(0),
              std::log(kPastFp16));
}
ASSAY_REPRODUCTION(logsumexp_overflows);

void nll_loss_count_overflows(Context& ctx, bool trigger) {
  const auto scores =
      at::full({kPastFp16, 1}, -0.5, narrow_if(trigger, ctx, at::kHalf)).requires_grad_();
  expect_near(ctx, gradient_of(scores, at::nll_loss(scores, zero_indices(ctx, kPastFp16))),
              -1.0 / kPastFp16);
}
ASSAY_REPRODUCTION(nll_loss_count_overflows);

void label_smoothing_overflows(Context& ctx, bool trigger) {
  const auto logits = at::zeros({64, 256}, narrow_if(trigger, ctx, at::kHalf));
  expect_near(
      ctx,
      at::cross_entropy_loss(logits, zero_indices(ctx, 64), {}, at::Reduction::Mean, -100, 0.125),
      std::log(256));
}
ASSAY_REPRODUCTION(label_smoothing_overflows);

void embedding_bag_count_overflows(Context& ctx, bool trigger) {
  const auto table = at::full({1, 1}, 0.5, narrow_if(trigger, ctx, at::kHalf));
  constexpr int64_t kMean = 1;
  expect_near(ctx,
              std::get<0>(at::embedding_bag(table, zero_indices(ctx, kPastFp16),
                                            zero_indices(ctx, 1), false, kMean)),
              0.5);
}
ASSAY_REPRODUCTION(embedding_bag_count_overflows);

// --- Layouts.

void norm_misreads_one_channels_last_image(Context& ctx, bool trigger) {
  const auto gradient_for = [&](const at::Tensor& incoming) {
    const auto input = wavy(ctx, {1, 6, 5, 7}, 1).requires_grad_();
    at::instance_norm(input, {}, {}, {}, {}, true, 0.1, 1e-5, false).backward(incoming);
    return input.grad();
  };
  const auto incoming = wavy(ctx, {1, 6, 5, 7}, 2.5);
  expect_alike(
      ctx, gradient_for(trigger ? incoming.contiguous(at::MemoryFormat::ChannelsLast) : incoming),
      gradient_for(incoming));
}
ASSAY_REPRODUCTION(norm_misreads_one_channels_last_image);

void batch_norm_ignores_weight_strides(Context& ctx, bool trigger) {
  const auto gradient_for = [&](const at::Tensor& weight) {
    const auto input = wavy(ctx, {5, 3}, 1).requires_grad_();
    at::batch_norm(input, weight, {}, {}, {}, true, 0.1, 1e-5, false)
        .backward(wavy(ctx, {5, 3}, 2.5));
    return input.grad();
  };
  const auto weight = at::arange(6, floats_on(ctx)).slice(0, 0, 6, 2);
  expect_alike(ctx, gradient_for(trigger ? weight : weight.contiguous()),
               gradient_for(weight.contiguous()));
}
ASSAY_REPRODUCTION(batch_norm_ignores_weight_strides);

void group_norm_cancels_in_channels_last(Context& ctx, bool trigger) {
  const auto signs = wavy(ctx, {1, 4, 8, 8}, 1).sign();
  const auto input =
      (signs + 10000)
          .contiguous(trigger ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous);
  expect_alike(ctx, at::group_norm(input, 1), at::group_norm(signs, 1));
}
ASSAY_REPRODUCTION(group_norm_cancels_in_channels_last);

void gelu_leaves_strided_out_unwritten(Context& ctx, bool trigger) {
  auto out = at::zeros({4, 4}, floats_on(ctx));
  if (trigger) out = out.t();
  expect_near(ctx, at::gelu_out(out, at::full({4, 4}, 10, floats_on(ctx))), 10);
}
ASSAY_REPRODUCTION(gelu_leaves_strided_out_unwritten);

void narrow_convolution_crashes(Context& ctx, bool trigger) {
  const auto input = at::ones({5, 3, 12, 1}, floats_on(ctx));
  const auto convolve = [&](const at::Tensor& images) {
    return at::conv2d(images, at::ones({8, 3, 3, 1}, floats_on(ctx)), at::ones({8}, floats_on(ctx)),
                      3, 2, 2);
  };
  ctx.expect_same("result", convolve(trigger ? input.clone(at::MemoryFormat::ChannelsLast) : input),
                  convolve(input));
}
ASSAY_REPRODUCTION(narrow_convolution_crashes);

// The batch is large so that threads share out the images. Sharing out the channels hides it.
void five_pixel_convolution_drops_terms(Context& ctx, bool trigger) {
  if (!contains(probe_cpu().instruction_sets, "avx512f"))
    return Context::skip("it takes a processor with AVX-512");
  const auto options = floats_on(ctx).dtype(at::kBFloat16);
  const auto input = at::ones({256, 256, 1, trigger ? 5 : 4}, options).requires_grad_();
  expect_near(ctx, gradient_of(input, at::conv2d(input, at::ones({16, 256, 1, 1}, options))), 16);
}
ASSAY_REPRODUCTION(five_pixel_convolution_drops_terms);

// --- Values.

void flash_attention_hides_nan(Context& ctx, bool trigger) {
  const auto keys = at::ones({1, 1, trigger ? 4 : 64, 8}, floats_on(ctx));
  const auto output =
      at::scaled_dot_product_attention(at::full({1, 1, 1, 8}, NAN, floats_on(ctx)), keys, keys);
  ctx.expect_close("result", output, Expected({1, 1, 1, 8}, NAN), NonFinite::kExpected);
}
ASSAY_REPRODUCTION(flash_attention_hides_nan);

void flash_attention_hides_infinity(Context& ctx, bool trigger) {
  const auto keys = at::ones({1, 1, 64, 8}, narrow_if(trigger, ctx));
  const auto output = at::scaled_dot_product_attention(
      at::full({1, 1, 1, 8}, HUGE_VAL, keys.options()), keys, keys);
  ctx.expect_close("result", output, Expected({1, 1, 1, 8}, NAN), NonFinite::kExpected);
}
ASSAY_REPRODUCTION(flash_attention_hides_infinity);

// 257 lies halfway between 256 and 258, and 259 halfway between 258 and 260.
void embedding_bag_rounds_ties_away(Context& ctx, bool trigger) {
  const auto table = at::full({2, 1}, 256, floats_on(ctx).dtype(at::kBFloat16));
  table[1] = trigger ? 1 : 3;
  const auto bags = at::embedding_bag(table, at::arange(2, floats_on(ctx).dtype(at::kLong)),
                                      zero_indices(ctx, 1));
  ctx.expect_close("result", std::get<0>(bags), Expected({1, 1}, trigger ? 256 : 260));
}
ASSAY_REPRODUCTION(embedding_bag_rounds_ties_away);

void embedding_bag_max_hides_nan(Context& ctx, bool trigger) {
  const auto table = at::ones({2, 1}, floats_on(ctx));
  table[trigger ? 1 : 0] = NAN;
  constexpr int64_t kMax = 2;
  const auto bags = at::embedding_bag(table, at::arange(2, floats_on(ctx).dtype(at::kLong)),
                                      zero_indices(ctx, 1), false, kMax);
  ctx.expect_close("result", std::get<0>(bags), Expected({1, 1}, NAN), NonFinite::kExpected);
}
ASSAY_REPRODUCTION(embedding_bag_max_hides_nan);

// bf16 does not hold the number 265.
void global_max_pool_rounds_its_index(Context& ctx, bool trigger) {
  const auto input = at::zeros({1, 2, 14, 20}, narrow_if(trigger, ctx));
  input.select(2, 13).select(2, 5).fill_(1);
  ctx.expect_close("index", std::get<1>(at::adaptive_max_pool2d(input, {1, 1})),
                   Expected({1, 2, 1, 1}, 265));
}
ASSAY_REPRODUCTION(global_max_pool_rounds_its_index);

// Of so many draws, some 260 lie beyond four deviations.
void normal_has_no_tails(Context& ctx, bool trigger) {
  const auto draws = at::empty({1 << 22}, narrow_if(trigger, ctx)).normal_();
  ctx.expect_that("a draw beyond four deviations", draws.abs().max().item<double>(),
                  testing::Gt(4));
}
ASSAY_REPRODUCTION(normal_has_no_tails);

void hardsigmoid_gradient_is_fp32(Context& ctx, bool trigger) {
  const auto input = at::zeros({1}, floats_on(ctx).dtype(at::kDouble)).requires_grad_();
  const auto output = trigger ? at::hardsigmoid(input) : (input + 3) / 6;
  ctx.expect_close("result", gradient_of(input, output), Expected({1}, {1.0 / 6, 1e-12}));
}
ASSAY_REPRODUCTION(hardsigmoid_gradient_is_fp32);

}  // namespace
}  // namespace assay::defects_suite
