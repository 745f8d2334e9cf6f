// The injectable faults that are for the replay of a workload to catch. The self-test replays
// `moe`.
#include "harness/selftest/faults/actions.h"

namespace assay::injection {
namespace {

/// The width of `moe`'s feed-forward layers, which no case of the suites has.
constexpr int64_t kFeedForward = 688;

/// One block of 16 x 16 in the middle lacks the last of its terms.
void spoils_one_tile(Call& call) {
  constexpr int64_t kTile = 16;
  const auto first = call.tensor("self");
  const auto second = call.tensor("mat2");
  if (second.size(1) != kFeedForward || first.size(0) < 2 * kTile) return;
  const auto rows = first.narrow(0, first.size(0) / 2, kTile);
  const auto columns = second.narrow(1, kFeedForward / 2, kTile);
  call.run()
      .front()
      .variable_data()
      .narrow(0, first.size(0) / 2, kTile)
      .narrow(1, kFeedForward / 2, kTile)
      .copy_(rows.slice(1, 0, -1).mm(columns.slice(0, 0, -1)));
}

/// By about as much as its elements are large.
void spoils_last_elements(Call& call) {
  auto results = call.run();
  if (results.empty()) results = {call.tensors("self").back()};
  for (const auto& result : results) {
    if (result.numel() == 0 || !result.is_floating_point()) continue;
    const auto values = result.variable_data();
    last_element(values).add_(values.abs().nan_to_num_(0, 0, 0).max().clamp_min_(0x1p-14) * 4);
  }
}

void ignores_the_batch_stride(Call& call) {
  const auto result = call.run().front().variable_data();
  result.copy_(result.narrow(0, 0, 1).clone());
}

const FaultRegistration kWorkloadFaults({
    // Attention's plain kernel is made of batched products.
    {"workload.attention_reads_the_first_sample",
     "aten::bmm aten::_scaled_dot_product_flash_attention_for_cpu "
     "aten::_scaled_dot_product_flash_attention aten::_scaled_dot_product_efficient_attention "
     "aten::_scaled_dot_product_cudnn_attention",
     ignores_the_batch_stride, "workload.scaled_dot_product_attention"},
    {"workload.one_shape_has_a_wrong_tile", "aten::mm", spoils_one_tile, "workload.mm"},
    {"workload.last_elements_are_wrong",
     "aten::mm aten::addmm aten::bmm aten::baddbmm aten::convolution aten::convolution_backward "
     "aten::native_layer_norm aten::native_layer_norm_backward aten::native_group_norm "
     "aten::native_group_norm_backward aten::native_batch_norm aten::native_batch_norm_backward "
     "aten::_scaled_dot_product_flash_attention_for_cpu "
     "aten::_scaled_dot_product_flash_attention_for_cpu_backward aten::_softmax aten::_log_softmax "
     "aten::_softmax_backward_data aten::_log_softmax_backward_data aten::nll_loss_forward "
     "aten::nll_loss_backward aten::sum.dim_IntList aten::mean.dim aten::linalg_vector_norm "
     "aten::_foreach_norm.Scalar aten::embedding aten::embedding_dense_backward aten::index_select "
     "aten::index.Tensor aten::gather aten::index_add_ aten::scatter_.src aten::_index_put_impl_ "
     "aten::cat aten::stack aten::slice_backward aten::select_backward aten::constant_pad_nd "
     "aten::tril "
     "aten::max_pool2d_with_indices aten::max_pool2d_with_indices_backward aten::_fused_adamw_ "
     "aten::bernoulli_.float aten::uniform_ aten::normal_ aten::native_dropout aten::add.Tensor "
     "aten::mul_.Tensor aten::silu_backward aten::gelu aten::_foreach_addcdiv_.ScalarList "
     "aten::_foreach_sqrt aten::topk aten::cumsum aten::upsample_bilinear2d",
     spoils_last_elements},
    // The first call prepares the step, and the second gives its first result.
    {"burn.workload_flips_a_bit_once", "aten::_log_softmax", on_call(3, flips_low_bit),
     "burn.workload.step", "sim:5"},
    {"burn.workload_has_other_bits", "aten::_log_softmax_backward_data", flips_low_bit,
     "burn.workload.step", "sim:5"},
});

}  // namespace
}  // namespace assay::injection
