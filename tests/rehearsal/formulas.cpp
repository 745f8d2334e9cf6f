#include "tests/rehearsal/formulas.h"

#include <numeric>

#include "harness/torch/training/batch_norm_steps.h"

namespace rehearsal {
namespace {

using at::Tensor;
using Tensors = std::vector<Tensor>;
namespace steps = assay::batch_norm_formulas;

/// Undefined if the argument is absent.
Tensor get(const Arguments& a, const std::string& name) {
  return a.contains(name) && a.at(name).isTensor() ? a.at(name).toTensor() : Tensor();
}

Tensors all_of(const auto& tuple) {
  return std::apply([](const auto&... parts) { return Tensors{parts...}; }, tuple);
}

struct Attention {
  explicit Attention(const Arguments& a)
      : query(get(a, "query")),
        heads_per_key(query.size(1) / get(a, "key").size(1)),
        key(get(a, "key").repeat_interleave(heads_per_key, 1)),
        value(get(a, "value").repeat_interleave(heads_per_key, 1)),
        scale(a.at("scale").toOptional<double>().value_or(1 / std::sqrt(query.size(3)))) {
    TORCH_CHECK(a.at("dropout_p").toDouble() == 0, "attention's dropout is not rehearsed");
    auto scores = query.matmul(key.mT()) * scale;
    if (const auto bias = get(a, "attn_bias"); bias.defined()) scores += bias;
    if (a.at("is_causal").toBool())
      scores.masked_fill_(at::ones_like(scores, at::kBool).triu(1), -HUGE_VAL);
    weights = at::_safe_softmax(scores, -1);
    if (scores.numel() > 0) log_sums = scores.logsumexp(-1);
  }

  [[nodiscard]] Tensor per_key(const Tensor& gradient) const {
    return gradient.unflatten(1, {gradient.size(1) / heads_per_key, heads_per_key}).sum(2);
  }

  Tensor query;
  int64_t heads_per_key;
  Tensor key;
  Tensor value;
  double scale;
  Tensor weights;
  Tensor log_sums;
};

Tensors attention(const Arguments& a) {
  const Attention call(a);
  const auto output = call.weights.matmul(call.value);
  // Only the memory-efficient kernel has these arguments. It pads the sums to whole blocks.
  if (!a.contains("compute_log_sumexp") || a.contains("return_debug_mask") ||
      !a.at("compute_log_sumexp").toBool() || !call.log_sums.defined())
    return {output};
  return {output, at::pad(call.log_sums, {0, (32 - (output.size(2) % 32)) % 32})};
}

Tensors attention_backward(const Arguments& a) {
  Attention call(a);
  const auto incoming = get(a, a.contains("grad_out") ? "grad_out" : "grad_out_");
  const auto by_weight = incoming.matmul(call.value.mT());
  auto mean = (call.weights * by_weight).sum(-1, true);
  // A ring passes the output and the sums of more keys than this call has.
  if (a.contains("grad_out_") && call.log_sums.defined()) {
    const auto share = (call.log_sums - get(a, "logsumexp").narrow(2, 0, incoming.size(2))).exp();
    if ((share < 0.999).any().item<bool>()) {
      call.weights = call.weights * share.unsqueeze(-1);
      mean = (incoming * get(a, "out")).sum(-1, true);
    }
  }
  const auto by_bias = call.weights * (by_weight - mean);
  const auto by_score = by_bias * call.scale;
  Tensors gradients = {by_score.matmul(call.key), call.per_key(by_score.mT().matmul(call.query)),
                       call.per_key(call.weights.mT().matmul(incoming))};
  if (a.contains("grad_input_mask") && a.at("grad_input_mask").toBoolList().get(3))
    gradients.push_back(by_bias);
  return gradients;
}

/// Of layer norm, which has a mean and a bias, or of RMS norm.
Tensors norm_backward(const Arguments& a) {
  const auto weight = get(a, "weight");
  const auto mean = get(a, "mean");
  const auto shape = a.at("normalized_shape").toIntVector();
  std::vector<int64_t> dims(shape.size());
  std::iota(dims.begin(), dims.end(), -std::ssize(shape));
  const auto unit = (mean.defined() ? get(a, "input") - mean : get(a, "input")) * get(a, "rstd");
  const auto incoming = get(a, "grad_out");
  const auto weighted = weight.defined() ? incoming * weight : incoming;
  const auto centred = mean.defined() ? weighted - weighted.mean(dims, true) : weighted;
  Tensors gradients = {(centred - (unit * (weighted * unit).mean(dims, true))) * get(a, "rstd"),
                       (incoming * unit).sum_to_size(shape)};
  if (mean.defined()) gradients.push_back(incoming.sum_to_size(shape));
  return gradients;
}

/// CUDA's forward saves no buffer, which the CPU's backward would want.
Tensors log_sigmoid_backward(const Arguments& a) {
  return {get(a, "grad_output") * (-get(a, "self")).sigmoid()};
}

/// The CPU's kernel has only the precision of fp32.
Tensors hardsigmoid_backward(const Arguments& a) {
  return {at::where(get(a, "self").abs() < 3, get(a, "grad_output") / 6, 0)};
}

/// A scale is for the whole matrix, or for one of the equal blocks that the scales tile it with.
Tensor with_scales(const Tensor& matrix, Tensor scales) {
  scales = scales.to(at::kFloat);
  if (scales.dim() < 2) return matrix.to(at::kFloat) * scales;
  for (const int64_t dim : {0, 1})
    scales = scales.repeat_interleave(matrix.size(dim) / scales.size(dim), dim);
  return matrix.to(at::kFloat) * scales;
}

Tensors scaled_mm(const Arguments& a) {
  const auto second = get(a, "scale_b");
  const bool is_mx = second.scalar_type() == at::kFloat8_e8m0fnu;
  return {with_scales(get(a, "self"), get(a, "scale_a"))
              .mm(with_scales(get(a, "mat2"), is_mx ? second.t() : second))};
}

Tensors cudnn_batch_norm(const Arguments& a) {
  return all_of(at::native_batch_norm(
      get(a, "input"), get(a, "weight"), get(a, "bias"), get(a, "running_mean"),
      get(a, "running_var"), a.at("training").toBool(),
      a.at("exponential_average_factor").toDouble(), a.at("epsilon").toDouble()));
}

Tensors cudnn_batch_norm_backward(const Arguments& a) {
  return all_of(at::native_batch_norm_backward(
      get(a, "grad_output"), get(a, "input"), get(a, "weight"), {}, {}, get(a, "save_mean"),
      get(a, "save_var"), true, a.at("epsilon").toDouble(), {true, true, true}));
}

Tensors stats(const Arguments& a) {
  return all_of(steps::stats(get(a, "input"), a.at("eps").toDouble()));
}

Tensors gather_stats(const Arguments& a) {
  return all_of(steps::gather_stats_with_counts(get(a, "input"), get(a, "mean"), get(a, "invstd"),
                                                get(a, "running_mean"), get(a, "running_var"),
                                                a.at("momentum").toDouble(), a.at("eps").toDouble(),
                                                get(a, "counts")));
}

Tensors elemt(const Arguments& a) {
  return {steps::elemt(get(a, "input"), get(a, "weight"), get(a, "bias"), get(a, "mean"),
                       get(a, "invstd"), 0)};
}

Tensors backward_reduce(const Arguments& a) {
  return all_of(steps::backward_reduce(get(a, "grad_out"), get(a, "input"), get(a, "mean"),
                                       get(a, "invstd"), get(a, "weight"), true, true, true));
}

Tensors backward_elemt(const Arguments& a) {
  return {steps::backward_elemt(get(a, "grad_out"), get(a, "input"), get(a, "mean"),
                                get(a, "invstd"), get(a, "weight"), get(a, "sum_dy"),
                                get(a, "sum_dy_xmu"), get(a, "count"))};
}

}  // namespace

Formula formula_for(const std::string& name) {
  if (name.starts_with("aten::_scaled_dot_product_"))
    return name.ends_with("_backward") ? attention_backward : attention;
  const std::map<std::string, Formula> formulas = {
      {"aten::_fused_rms_norm_backward", norm_backward},
      {"aten::native_layer_norm_backward", norm_backward},
      {"aten::log_sigmoid_backward", log_sigmoid_backward},
      {"aten::hardsigmoid_backward", hardsigmoid_backward},
      {"aten::_scaled_mm", scaled_mm},
      {"aten::cudnn_batch_norm", cudnn_batch_norm},
      {"aten::cudnn_batch_norm_backward", cudnn_batch_norm_backward},
      {"aten::batch_norm_stats", stats},
      {"aten::batch_norm_gather_stats_with_counts", gather_stats},
      {"aten::batch_norm_elemt", elemt},
      {"aten::batch_norm_backward_reduce", backward_reduce},
      {"aten::batch_norm_backward_elemt", backward_elemt}};
  return formulas.contains(name) ? formulas.at(name) : nullptr;
}

}  // namespace rehearsal
