#include "harness/workload/portable.h"

#include <algorithm>

#include "reports/base/lists.h"

namespace assay::workload {
namespace {

using Words = std::vector<std::string_view>;

struct Translation {
  const char* operation;
  Words kernels;
  Words backward_kernels;
  /// For each argument its name, and then any others that it has in some kernel.
  std::vector<Words> arguments;
};

const std::vector<Translation>& translations() {
  const Words gradient = {kGradient, "grad_out", "grad_out_", "grad_output"};
  const Words output = {"output", "output_tensor", "output_tensors", "outputs"};
  const Words input = {"input", "input_tensor", "input_tensors", "inputs", "tensors"};
  const Words reduction = {"reduce", "reduce_op"};
  static const std::vector<Translation> kAll = {
      {"aten::scaled_dot_product_attention",
       {"_scaled_dot_product_flash_attention_for_cpu", "_scaled_dot_product_flash_attention",
        "_scaled_dot_product_efficient_attention", "_scaled_dot_product_cudnn_attention",
        "_scaled_dot_product_fused_attention_overrideable"},
       {"_scaled_dot_product_flash_attention_for_cpu_backward",
        "_scaled_dot_product_flash_attention_backward",
        "_scaled_dot_product_efficient_attention_backward",
        "_scaled_dot_product_cudnn_attention_backward",
        "_scaled_dot_product_fused_attention_overrideable_backward"},
       {{"query"},
        {"key"},
        {"value"},
        {"attn_mask", "attn_bias"},
        {"dropout_p"},
        {"is_causal"},
        {"scale"},
        gradient}},
      {"aten::batch_norm",
       {"native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm"},
       {"native_batch_norm_backward", "cudnn_batch_norm_backward", "miopen_batch_norm_backward"},
       {{"input"},
        {"weight"},
        {"bias"},
        {"running_mean"},
        {"running_var"},
        {"training", "train"},
        {"momentum", "exponential_average_factor"},
        {"eps", "epsilon"},
        gradient}},
      {"aten::layer_norm",
       {"native_layer_norm"},
       {"native_layer_norm_backward"},
       {{"input"}, {"normalized_shape"}, {"weight"}, {"bias"}, {"eps"}, gradient}},
      {"aten::rms_norm",
       {"_fused_rms_norm"},
       {"_fused_rms_norm_backward"},
       {{"input"}, {"normalized_shape"}, {"weight"}, {"eps"}, gradient}},
      {"aten::group_norm",
       {"native_group_norm"},
       {"native_group_norm_backward"},
       {{"input"}, {"num_groups", "group"}, {"weight"}, {"bias"}, {"eps"}, gradient}},
      {"c10d::all_reduce", {"allreduce_", "allreduce_coalesced_"}, {}, {input, reduction}},
      {"c10d::reduce", {"reduce_"}, {}, {input, reduction}},
      {"c10d::broadcast", {"broadcast_"}, {}, {input}},
      {"c10d::all_gather", {"allgather_"}, {}, {input}},
      {"c10d::all_gather_into_tensor",
       {"_allgather_base_", "allgather_into_tensor_coalesced_"},
       {},
       {output, input}},
      {"c10d::reduce_scatter", {"reduce_scatter_"}, {}, {output, reduction}},
      {"c10d::reduce_scatter_tensor",
       {"_reduce_scatter_base_", "reduce_scatter_tensor_coalesced_"},
       {},
       {output, input, reduction}},
      {"c10d::all_to_all_single", {"alltoall_base_"}, {}, {input}},
      {"c10d::send", {"send", "recv_", "recv_any_source_"}, {}, {input}},
  };
  return kAll;
}

bool is_given(const Argument& argument) {
  return argument.tensor || argument.integer || argument.real || argument.flag || argument.word ||
         argument.integers || argument.list;
}

/// The kernels of a backward pass take only what they read, and the forward pass needs more.
void complete_forward_arguments(Call& call) {
  constexpr double kUsualMomentum = 0.1;
  constexpr double kUsualEps = 1e-5;
  const bool is_batch_norm = call.operation == "aten::batch_norm";
  if (!is_batch_norm && call.operation != "aten::group_norm") return;
  const auto supply = [&](const char* name, Value value) {
    if (call.find(name) == nullptr) call.arguments.push_back({std::move(value), name});
  };
  if (const auto* weight = call.find("weight"); weight != nullptr && weight->tensor) {
    auto bias = *weight->tensor;
    bias.storage = -1;
    bias.bytes.reset();
    supply("bias", {.tensor = bias});
  }
  if (!is_batch_norm) return;
  supply("training", {.flag = true});
  supply("momentum", {.real = kUsualMomentum});
  supply("eps", {.real = kUsualEps});
}

void translate(Call& call, const Translation& translation, bool backward) {
  std::vector<Argument> kept;
  for (const auto& names : translation.arguments) {
    for (auto& argument : call.arguments) {
      if (contains(names, argument.name) && is_given(argument))
        kept.emplace_back(argument).name = names.front();
    }
  }
  if (const auto* asked = call.find("grad_input_mask");
      asked != nullptr && asked->list && asked->list->size() == 4 &&
      asked->list->back().flag == true && contains(transformed(kept, &Argument::name), "attn_mask"))
    kept.push_back({{.flag = true}, kMaskGradient});
  call.arguments = std::move(kept);
  call.operation = translation.operation;
  // The further results differ from kernel to kernel.
  call.results.resize(std::min<size_t>(call.results.size(), backward || call.group ? 0 : 1));
  if (call.operation == "aten::batch_norm")
    call.arguments.push_back({{.flag = true}, "cudnn_enabled"});
  if (backward) {
    call.backward = true;
    complete_forward_arguments(call);
  }
  std::map<int, int> numbers;
  for (auto* tensor : call.tensors())
    tensor->storage = numbers.try_emplace(tensor->storage, numbers.size()).first->second;
}

}  // namespace

Call portable(Call call) {
  const auto name = call.name();
  const auto space = call.operation.substr(0, call.operation.find(':'));
  for (const auto& translation : translations()) {
    const bool backward = contains(translation.backward_kernels, name);
    if (std::string_view(translation.operation).starts_with(space) &&
        (backward || contains(translation.kernels, name))) {
      translate(call, translation, backward);
      break;
    }
  }
  return call;
}

bool is_collective(std::string_view operation) {
  return operation.starts_with("c10d::") &&
         std::ranges::any_of(translations(),
                             [&](const Translation& own) { return own.operation == operation; });
}

}  // namespace assay::workload
