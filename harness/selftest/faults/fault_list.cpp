// The injectable faults: kinds of error that kernels, libraries and hardware have had in the field.
#include <cmath>
#include <map>

#include "harness/selftest/faults/actions.h"

namespace assay::injection {
namespace {

void casts_toward_zero(Call& call) {
  if (call.tensor("self").scalar_type() != at::kBFloat16) return;
  call.replace("src", [](const Tensor& source) { return truncated(source, 8); });
}

void casts_ties_away(Call& call) {
  if (call.tensor("self").scalar_type() != at::kHalf ||
      call.tensor("src").scalar_type() != at::kFloat)
    return;
  call.replace("src", [](const Tensor& source) {
    return mapped(source, [](double x) { return x * (1 + 0x1p-22); });
  });
}

void flushes_subnormals(Call& call) {
  const auto result = call.run().front().variable_data();
  result.copy_(mapped(result, [](double x) { return std::abs(x) < 0x1p-11 ? 0 : x; }));
}

void writes_past_the_end(Call& call) {
  const auto tensor = call.tensor("self");
  const int64_t end = tensor.storage_offset() + tensor.numel();
  if (tensor.is_contiguous() &&
      static_cast<size_t>(end + 1) * tensor.itemsize() <= tensor.storage().nbytes()) {
    tensor.variable_data().as_strided({}, {}, end).zero_();
  }
}

void steps_late(Call& call) {
  call.replace("state_steps", [](const Tensor& step) { return step + 1; });
}

void serves_stale_cast(Call& call) {
  static std::map<const void*, Tensor> cache;
  const auto source = call.tensor("src");
  if (!source.requires_grad() || source.scalar_type() == call.tensor("self").scalar_type()) return;
  auto first_seen =
      cache.try_emplace(source.const_data_ptr(), source.detach().clone()).first->second;
  if (first_seen.sizes() == source.sizes())
    call.replace("src", [&](const Tensor& /*source*/) { return first_seen; });
}

void always_rank_zero(Call& call) { call.set("root_rank", 0); }

const auto kIsNan = +[](double x) { return std::isnan(x); };
const auto kIsMinusInf = +[](double x) { return x == -HUGE_VAL; };
constexpr const char* kUnscale = "aten::_amp_foreach_non_finite_check_and_unscale_";
constexpr const char* kFollows = "strategies.follows_single_device/*/32_true/*";

const FaultRegistration kFaults({
    {"basics.fill_skips_tail", "aten::fill_.Scalar",
     [](Call& call) { last_element(call.run().front()).zero_(); }},
    {"basics.copy_flips_low_bit", "aten::copy_", in_dtype(at::kHalf, "self", flips_low_bit)},
    {"basics.copy_ignores_strides", "aten::copy_", ignores_strides("src")},
    {"basics.cast_truncates", "aten::copy_", casts_toward_zero},
    {"basics.cast_rounds_ties_away", "aten::copy_", casts_ties_away},

    {"accelerator.multiply_flips_low_bit", "aten::mul.Tensor", flips_low_bit},
    {"accelerator.one_bad_device", "aten::add.Tensor", flips_low_bit, "accelerator.available",
     "sim:5"},

    {"clipping.norm_is_slightly_low", "aten::linalg_vector_norm", skews(-1e-4)},
    {"clipping.norm_ignores_its_type", "aten::_foreach_norm.Scalar", forces("ord", 2)},
    {"clipping.norm_overlooks_nan", "aten::linalg_vector_norm", overlooks("self", kIsNan)},
    {"clipping.norm_reads_ten_bits", "aten::_foreach_norm.Scalar", reads_ten_bits("self")},
    {"clipping.scaling_stops_after_110_tensors", "aten::_foreach_mul_.Tensor", leaves("self", 110)},
    {"clipping.scaling_skips_tail", "aten::_foreach_mul_.Tensor", skips_tail("self")},
    {"clipping.clamp_has_no_floor", "aten::clamp_", drops("min")},
    {"clipping.clamp_skips_tail", "aten::_foreach_clamp_max_.Scalar", skips_tail("self")},

    {"collectives.all_reduce_corrupts_a_bit", "c10d::allreduce_",
     in_dtype(at::kInt, "tensors", corrupts("tensors"))},
    {"collectives.all_reduce_corrupts_once", "c10d::allreduce_", on_call(4, miscounts("tensors")),
     "collectives.in_flight"},
    among(2, {"collectives.broadcast_ignores_root", "c10d::broadcast_", always_rank_zero,
              "collectives.broadcast"}),
    among(2, {"collectives.reduce_ignores_root", "c10d::reduce_", always_rank_zero,
              "collectives.reduce"}),
    among(2, {"collectives.all_gather_is_misordered", "c10d::allgather_",
              swaps_first_two("output_tensors"), "collectives.all_gather"}),
    among(3, {"collectives.all_gather_skips_third_rank", "c10d::allgather_",
              leaves("output_tensors", 2), "collectives.all_gather"}),
    among(2, {"collectives.gather_is_misordered", "c10d::gather_",
              swaps_first_two("output_tensors"), "collectives.gather"}),
    among(2, {"collectives.scatter_is_misordered", "c10d::scatter_",
              swaps_first_two("input_tensors"), "collectives.scatter"}),
    {"collectives.reduce_scatter_spoils_input", "c10d::_reduce_scatter_base_",
     corrupts("input_tensor"), "collectives.reduce_scatter_tensor"},
    {"collectives.all_to_all_corrupts_a_bit", "c10d::alltoall_base_", corrupts("input"),
     "collectives.all_to_all_tensor"},
    {"collectives.all_to_all_travels_in_bf16", "c10d::alltoall_base_",
     reads_with("input", [](const Tensor& sent) { return truncated(sent, 8); }),
     "collectives.all_to_all_tensor"},
    {"collectives.receive_is_lost", "c10d::recv_",
     in_dtype(at::kHalf, "tensors", leaves("tensors")), "collectives.send_receive"},

    {"connector.every_step_overflows", kUnscale,
     [](Call& call) { call.tensor("found_inf").fill_(1); }, "connector.keeps_custom_precision"},

    {"optimizers.fused_adam_ignores_amsgrad", "aten::_fused_adam_", leaves("max_exp_avg_sqs")},
    {"optimizers.fused_adam_ignores_maximize", "aten::_fused_adam_", forces("maximize", 0)},
    {"optimizers.fused_adam_ignores_eps", "aten::_fused_adam_", forces("eps", 1e-8)},
    {"optimizers.fused_adam_ignores_found_inf", "aten::_fused_adam_", drops("found_inf")},
    {"optimizers.fused_adam_counts_one_step_more", "aten::_fused_adam_", steps_late},
    {"optimizers.fused_adam_skips_bf16_tail", "aten::_fused_adam_",
     in_dtype(at::kBFloat16, "self", skips_tail("self"))},
    {"optimizers.fused_adamw_ignores_decay", "aten::_fused_adamw_", forces("weight_decay", 0)},
    {"optimizers.fused_adamw_ignores_grad_scale", "aten::_fused_adamw_", drops("grad_scale")},
    {"optimizers.fused_adamw_stops_after_36_tensors", "aten::_fused_adamw_", leaves("self", 36)},
    {"optimizers.fused_sgd_ignores_nesterov", "aten::_fused_sgd_", forces("nesterov", 0)},
    {"optimizers.fused_sgd_ignores_dampening", "aten::_fused_sgd_", forces("dampening", 0)},
    {"optimizers.fused_sgd_rate_is_slightly_high", "aten::_fused_sgd_", scales("lr", 1.0001)},
    {"optimizers.fused_sgd_writes_past_the_end", "aten::_fused_sgd_", writes_past_the_end},
    {"optimizers.fused_adagrad_ignores_lr_decay", "aten::_fused_adagrad_", forces("lr_decay", 0)},
    {"optimizers.foreach_lerp_ignores_strides", "aten::_foreach_lerp_.Scalar",
     ignores_strides("tensors1")},
    {"optimizers.addcdiv_ignores_strides", "aten::addcdiv_", ignores_strides("tensor1")},
    {"optimizers.addcmul_reads_ten_bits", "aten::addcmul_", reads_ten_bits("tensor1")},
    {"optimizers.sqrt_is_approximate", "aten::sqrt", skews(2e-4)},

    {"precision.unscale_overlooks_nan", kUnscale, overlooks("self", kIsNan)},
    {"precision.unscale_overlooks_minus_inf", kUnscale, overlooks("self", kIsMinusInf)},
    {"precision.unscale_skips_tail", kUnscale, skips_tail("self")},
    {"precision.unscale_stops_after_one_tensor", kUnscale, leaves("self", 1)},
    {"precision.scale_grows_a_step_late", "aten::_amp_update_scale_",
     [](Call& call) { call.set("growth_interval", call.number("growth_interval") + 1); }},
    {"precision.scale_never_backs_off", "aten::_amp_update_scale_",
     forces("scale_backoff_factor", 1)},
    {"precision.product_flushes_small_values", "aten::mm",
     in_dtype(at::kHalf, "self", flushes_subnormals)},
    {"precision.cast_of_a_weight_is_stale", "aten::copy_", serves_stale_cast,
     "precision.weight_cache"},
    {"precision.product_flips_low_bit", "aten::bmm", flips_low_bit},

    {"strategies.product_reads_ten_bits", "aten::addmm", reads_ten_bits("mat1"), kFollows},
    {"strategies.convolution_reads_ten_bits", "aten::convolution", reads_ten_bits("weight"),
     kFollows},
    {"strategies.convolution_gradient_is_off", "aten::convolution_backward", skews(1e-3), kFollows},
    {"strategies.layer_norm_ignores_eps", "aten::native_layer_norm", forces("eps", 1e-3), kFollows},
    {"strategies.embedding_gradient_is_off", "aten::embedding_dense_backward", skews(2e-3),
     kFollows},
    {"strategies.gradients_travel_in_bf16", "c10d::allreduce_", carries_in_bf16("tensors"),
     "strategies.ddp_*"},
    {"strategies.one_bad_replica", "aten::addmm", skews(1e-3), "strategies.dp_uneven_chunks/7",
     "sim:1"},

    {"sync_batchnorm.statistics_are_misordered", "c10d::allgather_",
     reads_with("input_tensors", [](const Tensor& local) { return local.roll(1); }),
     "sync_batchnorm.layer"},
    {"sync_batchnorm.statistics_travel_in_bf16", "c10d::allgather_",
     reads_with("input_tensors", [](const Tensor& local) { return truncated(local, 8); }),
     "sync_batchnorm.layer"},
    {"sync_batchnorm.backward_is_not_reduced", "c10d::allreduce_", leaves("tensors"),
     "sync_batchnorm.layer"},

    {"training.softmax_gradient_is_off", "aten::_softmax_backward_data", skews(2e-3)},
    {"training.loss_is_off", "aten::mse_loss", skews(1e-3)},
    {"training.rare_bit_flip", "aten::mm",
     on_call(40, [](Call& call) { flip_bit(call.run().front(), 4); }),
     "training.checkpoint_round_trip/32_true/*"},
});

}  // namespace
}  // namespace assay::injection
