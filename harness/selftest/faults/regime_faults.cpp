// The injectable faults that show only in one regime: of state, of shape, of values or of groups.
#include <cmath>

#include "harness/oracle/grid.h"
#include "harness/selftest/faults/actions.h"

namespace assay::injection {
namespace {

FaultAction when(bool (*applies)(const Call&), const FaultAction& action) {
  return [=](Call& call) {
    if (applies(call)) action(call);
  };
}

Tensor result_of(Call& call) { return call.run().front().variable_data(); }

/// As a kernel does that multiplies its output by a beta of 0.
void reads_unwritten_memory(Call& call) {
  const auto result = result_of(call);
  result.add_(at::empty_like(result).mul_(0));
}

void reads_past_the_end(Call& call) {
  const auto input = call.tensor("self");
  if (input.is_contiguous() && input.storage_offset() > 0)
    last_element(result_of(call))
        .add_(input.as_strided({}, {}, input.storage_offset() + input.numel()) * 0);
}

/// Keeps a packed copy of the last weight, and knows it by its address.
void caches_the_weight(Call& call) {
  static auto* const kept = new std::pair<Tensor, Tensor>();
  call.replace("weight", [](const Tensor& weight) {
    if (!kept->first.defined() || !kept->first.is_alias_of(weight))
      *kept = {weight, weight.clone()};
    return kept->second;
  });
}

void selects_by_multiplying(Call& call) {
  const auto condition = call.tensor("condition");
  result_of(call).copy_((call.tensor("self") * condition) +
                        (call.tensor("other") * condition.logical_not()));
}

void zeroes_before_it_reads(Call& call) {
  if (call.tensor("out").is_alias_of(call.tensor("self")))
    call.tensor("out").variable_data().zero_();
}

void has_a_bad_table_entry(Call& call) {
  result_of(call).masked_fill_(call.tensor("self") == -0x1.36p-40, 0);
}

void takes_last_of_equals(Call& call) {
  const auto input = call.tensor("self");
  const auto dim = static_cast<int64_t>(call.number("dim"));
  call.replace("self", [&](const Tensor& /*same*/) { return input.flip(dim); });
  result_of(call).neg_().add_(input.size(dim) - 1);
}

void drops_the_last_terms(Call& call) {
  const int64_t inner = call.tensor("self").size(1);
  if (inner < 128 || call.tensor("self").size(0) < 128 || call.tensor("mat2").size(1) < 128) return;
  call.replace("self", [&](const Tensor& factor) {
    auto shortened = factor.clone();
    shortened.slice(1, inner / 32 * 32).zero_();
    return shortened;
  });
}

void misses_an_empty_group(Call& call) {
  call.replace("offs", [](const Tensor& ends) { return ends.clamp_min(16); });
}

FaultAction holds_in(at::ScalarType dtype, const char* argument) {
  return reads_with(
      argument, [=](const Tensor& tensor) { return tensor.to(dtype).to(tensor.scalar_type()); });
}

void overwrites_its_own_part(Call& call) {
  if (call.tensor("output_tensor").is_alias_of(call.tensor("input_tensor")))
    call.tensor("output_tensor").variable_data().zero_();
}

const FaultRegistration kRegimeFaults({
    {"operators.kernel_reads_unwritten_memory", "aten::cumsum", reads_unwritten_memory,
     "operators.cumsum/fp32/*/small/*"},
    {"operators.kernel_reads_past_the_end", "aten::_log_softmax", reads_past_the_end,
     "operators.log_softmax/*/nan_around"},
    {"operators.convolution_caches_its_weight", "aten::convolution", caches_the_weight,
     "operators.conv1d/*/again"},
    {"operators.where_multiplies", "aten::where.self", selects_by_multiplying,
     "operators.where/*/nan_around"},
    {"operators.out_form_ignores_aliasing", "aten::sigmoid.out", zeroes_before_it_reads,
     "operators.sigmoid"},
    {"operators.silu_is_wrong_at_one_value", "aten::silu",
     in_dtype(at::kBFloat16, "self", has_a_bad_table_entry), "operators.silu"},
    in_fp64({"operators.second_derivative_is_off", "aten::exp", skews(1e-3),
             "operators.gelu/fp64/*"}),
    {"operators.argmin_takes_last_of_equals", "aten::argmin", takes_last_of_equals,
     "operators.argmin"},
    {"operators.product_overlooks_zeros", "aten::cumprod",
     reads_with("self", [](const Tensor& x) { return x + (x == 0); }), "operators.cumprod"},
    {"operators.product_drops_last_tile", "aten::mm", drops_the_last_terms,
     "operators.tiled_product/fp32/*"},
    {"operators.wide_heads_are_off", "aten::bmm",
     when([](const Call& call) { return call.tensor("self").size(2) == 256; }, skews(0.02)),
     "operators.model_attention/fp32/*head256*"},
    {"operators.grouped_product_misses_empty_group", "aten::_grouped_mm", misses_an_empty_group,
     "operators.grouped_mm"},
    {"operators.embedding_has_16_bit_indices", "aten::embedding_dense_backward",
     reads_with("indices", [](const Tensor& x) { return x.remainder(1 << 16); }),
     "operators.large_embedding"},
    {"operators.grid_is_held_in_fp8", "aten::grid_sampler_2d",
     reads_with("grid", [](const Tensor& x) { return truncated(x, 4); }), "operators.grid_sample"},
    {"operators.resize_ignores_scale_factor", "aten::upsample_nearest1d", drops("scales"),
     "operators.resize/*/nearest1d/*"},
    {"operators.integers_pass_through_fp32", "aten::remainder.Tensor",
     in_dtype(at::kInt, "self", holds_in(at::kFloat, "self")), "operators.integers/remainder/*"},
    {"operators.promotion_narrows", "aten::maximum",
     [](Call& call) {
       if (call.tensor("self").scalar_type() == at::kHalf) holds_in(at::kHalf, "other")(call);
     },
     "operators.promotion/maximum/*"},
    {"operators.product_forgets_conjugation", "aten::mm",
     reads_with("mat2", [](const Tensor& x) { return x.is_conj() ? x.conj() : x; }),
     "operators.complex/*/matmul/*"},
    {"operators.eigh_reads_ten_bits", "aten::_linalg_eigh", reads_ten_bits("A"),
     "operators.decomposition/*/eigh/*"},

    {"collectives.large_all_reduce_miscounts", "c10d::allreduce_",
     when([](const Call& call) { return call.tensor("tensors").nbytes() > 1 << 20; },
          miscounts("tensors")),
     "collectives.message_sizes/all_reduce/to_2_mib/*"},
    {"collectives.largest_broadcast_miscounts", "c10d::broadcast_",
     when([](const Call& call) { return call.tensor("tensors").nbytes() > 48 << 20; },
          miscounts("tensors")),
     "collectives.message_sizes/broadcast/to_64_mib/*"},
    among(3, {"collectives.subgroup_root_is_lost", "c10d::broadcast_", forces("root_rank", 0),
              "collectives.subgroups"}),
    {"collectives.all_gather_ignores_aliasing", "c10d::_allgather_base_", overwrites_its_own_part,
     "collectives.in_place"},
    among(2, {"collectives.all_to_all_fails_without_input", "c10d::alltoall_base_",
              when([](const Call& call) { return call.tensor("input").numel() == 0; },
                   leaves("output")),
              "collectives.expert_splits"}),
});

}  // namespace
}  // namespace assay::injection
