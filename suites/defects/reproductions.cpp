// The defects of optimizers, autocast, norms and collectives.
#include "harness/torch/training/autocast.h"
#include "suites/defects/reproduction.h"

namespace assay::defects_suite {
namespace {

/// parameter -= gradient / 2
void fused_sgd(const at::Tensor& parameter, const at::Tensor& gradient) {
  at::_fused_sgd_({parameter}, {gradient}, {}, /*weight_decay=*/0, /*momentum=*/0, /*lr=*/0.5,
                  /*dampening=*/0, false, false, false);
}

void fused_sgd_low_precision(Context& ctx, bool trigger) {
  const auto parameter = at::ones({trigger ? 67 : 7}, floats_on(ctx).dtype(at::kBFloat16));
  fused_sgd(parameter, at::ones_like(parameter));
  ctx.expect_close("parameter", parameter, Expected({parameter.numel()}, 0.5));
}
ASSAY_REPRODUCTION(fused_sgd_low_precision);

void fused_ignores_strides(Context& ctx, bool trigger) {
  const auto parameter = at::zeros({5, 13}, floats_on(ctx));
  const auto gradient = at::arange(65, floats_on(ctx)).view({13, 5}).t();
  fused_sgd(parameter, trigger ? gradient : gradient.contiguous());
  ctx.expect_same("parameter", parameter, gradient * -0.5);
}
ASSAY_REPRODUCTION(fused_ignores_strides);

void autocast_caches_no_grad(Context& ctx, bool trigger) {
  const auto weight = at::ones({2, 2}, floats_on(ctx)).requires_grad_();
  const auto input = at::ones({1, 2}, floats_on(ctx));
  const Autocast autocast(ctx.device().type(), at::kBFloat16);
  {
    const at::AutoGradMode mode(!trigger);
    at::linear(input, weight);
  }
  ctx.expect("the output depends on the weight", at::linear(input, weight).requires_grad());
}
ASSAY_REPRODUCTION(autocast_caches_no_grad);

// The squares of 2^26 ones add up exactly in any tree of partial sums, but one running fp32 sum
// stops at 2^24.
void long_norm_loses_terms(Context& ctx, bool trigger) {
  const auto ones = at::ones({1}, floats_on(ctx)).expand({1 << 26});
  const auto norm = trigger ? at::linalg_vector_norm(ones) : ones.sum().sqrt();
  ctx.expect_close("norm", norm, scalar(8192));
}
ASSAY_REPRODUCTION(long_norm_loses_terms);

const Requirements kTwoRanks{.ranks = 2, .collective = "any"};
/// For defects that the collectives of a lone device have too.
const Requirements kUpToTwoRanks{.ranks = 2, .fewer_ranks_do = true, .collective = "any"};

/// `block` for every rank, on the root.
std::vector<at::Tensor> from_root(Context& ctx, const at::Tensor& block) {
  return {static_cast<size_t>(ctx.rank() == 0 ? ctx.world_size() : 0), block};
}

// A lone rank's all-reduce moves nothing, but its scatter does.
void gloo_ignores_gaps(Context& ctx, bool trigger) {
  const auto view = at::ones({8}, floats_on(ctx)).slice(0, 0, trigger ? 8 : 4, trigger ? 2 : 1);
  const auto& group = ctx.communicator();
  (ctx.world_size() > 1 ? group.all_reduce(view)
                        : group.scatter(view, from_root(ctx, at::full({4}, 2, floats_on(ctx))), 0))
      .wait();
  ctx.expect_close("sum", view, Expected({4}, 2));
}
ASSAY_REPRODUCTION(gloo_ignores_gaps).run_if(kUpToTwoRanks);

void gloo_ignores_transposition(Context& ctx, bool trigger) {
  const auto block = at::arange(6, floats_on(ctx)).view({2, 3});
  const auto output =
      trigger ? at::empty({3, 2}, floats_on(ctx)).t() : at::empty({2, 3}, floats_on(ctx));
  ctx.communicator().scatter(output, from_root(ctx, block), 0).wait();
  ctx.expect_same("block", output, block);
}
ASSAY_REPRODUCTION(gloo_ignores_transposition).run_if(kUpToTwoRanks);

at::Tensor by_columns_if(bool transposed, const at::Tensor& matrix) {
  return transposed ? matrix.t().contiguous().t() : matrix;
}

/// Each rank gives a block for every rank, and gets the sum of all ranks' once.
void reduce_scatter_with(Context& ctx, bool transposed_input, bool transposed_output) {
  const auto block = at::arange(6, floats_on(ctx)).view({2, 3});
  const auto blocks = by_columns_if(transposed_input, block.repeat({ctx.world_size(), 1}));
  const auto sum = by_columns_if(transposed_output, at::zeros_like(block));
  ctx.communicator().reduce_scatter_tensor(sum, blocks, Reduction::kSum).wait();
  ctx.expect_same("sum", sum, block * ctx.world_size());
}

void ranks_must_share_a_layout(Context& ctx, bool trigger) {
  reduce_scatter_with(ctx, trigger && ctx.rank() == 1, false);
}
ASSAY_REPRODUCTION(ranks_must_share_a_layout).run_if(kTwoRanks);

void nccl_ignores_strides(Context& ctx, bool trigger) { reduce_scatter_with(ctx, false, trigger); }
ASSAY_REPRODUCTION(nccl_ignores_strides).run_if(kUpToTwoRanks);

// NCCL shares these elements out among 32 blocks of threads, and rounds each block's share down.
void nccl_lone_average_drops_tail(Context& ctx, bool trigger) {
  const int64_t count = (1 << 17) + (trigger ? 8 : 0);
  const auto average = at::zeros({count}, floats_on(ctx));
  ctx.communicator()
      .reduce_scatter_tensor(average, at::ones({count * ctx.world_size()}, floats_on(ctx)),
                             Reduction::kAverage)
      .wait();
  // Dividing by the number of ranks first is not exact.
  ctx.expect_close("average", average, Expected({count}, {1, 0.01}));
}
ASSAY_REPRODUCTION(nccl_lone_average_drops_tail)
    .run_if({.rank_per_device = true, .collective = "any"});

void gloo_gather_ignores_strides(Context& ctx, bool trigger) {
  const auto block = at::arange(6, floats_on(ctx)).view({2, 3}).t();
  const auto outputs = at::empty({ctx.world_size(), 3, 2}, floats_on(ctx)).unbind();
  ctx.communicator()
      .gather(ctx.rank() == 0 ? outputs : std::vector<at::Tensor>(),
              trigger ? block : block.contiguous(), 0)
      .wait();
  ctx.communicator().broadcast(outputs.back()).wait();
  ctx.expect_same("block", outputs.back(), block);
}
ASSAY_REPRODUCTION(gloo_gather_ignores_strides).run_if(kUpToTwoRanks);

void gloo_reduce_scatter_always_sums(Context& ctx, bool trigger) {
  const auto output = at::empty({1}, floats_on(ctx));
  ctx.communicator()
      .reduce_scatter_tensor(output, at::ones({2}, floats_on(ctx)),
                             trigger ? Reduction::kMax : Reduction::kSum)
      .wait();
  ctx.expect_close("result", output, Expected({1}, trigger ? 1 : 2));
}
ASSAY_REPRODUCTION(gloo_reduce_scatter_always_sums).run_if(kTwoRanks);

}  // namespace
}  // namespace assay::defects_suite
