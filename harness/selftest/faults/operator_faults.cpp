// The injectable faults that the operators suite should catch.
#include <ATen/Context.h>

#include <cmath>

#include "harness/selftest/faults/actions.h"

namespace assay::injection {
namespace {

/// Passes the kernel's first result through `function`, element by element.
FaultAction rewrites(double (*function)(double)) {
  return [=](Call& call) {
    const auto results = call.run();
    if (results.empty()) return;
    const auto result = results.front().variable_data();
    result.copy_(mapped(result, function));
  };
}

/// Adds up in two halves, and rounds each to the tensor's dtype.
void splits_the_sum(Call& call) {
  const auto a = call.tensor("self");
  const auto b = call.tensor("mat2");
  const int64_t half = a.size(1) / 2;
  if (half < 1000) return;
  call.run().front().variable_data().copy_(a.slice(1, 0, half).mm(b.slice(0, 0, half)) +
                                           a.slice(1, half).mm(b.slice(0, half)));
}

void reads_five_bits_as_tf32(Call& call) {
  if (at::globalContext().allowTF32CuBLAS())
    call.replace("mat2", [](const Tensor& factor) { return truncated(factor, 5); });
}

void variance_in_one_pass(Call& call) {
  const auto x = call.tensor("input");
  const auto results = call.run();
  const auto mean = x.mean(-1, true);
  if (results[2].sizes() != mean.sizes()) return;
  results[2].variable_data().copy_(
      (((x * x).mean(-1, true) - (mean * mean)).abs() + call.number("eps")).rsqrt());
}

void counts_repeats_once(Call& call) {
  const auto indices = call.tensor("indices").flatten();
  const auto rows = call.tensor("grad_output").reshape({indices.numel(), -1});
  if (indices.numel() > 256 && rows.scalar_type() == at::kFloat)
    call.run().front().variable_data().index_put_({indices.to(at::kLong)}, rows);
}

void repeats_its_draws(Call& call) {
  const auto draws = call.run().front().variable_data().view(-1);
  constexpr int64_t kPeriod = 1 << 14;
  if (draws.numel() >= 2 * kPeriod)
    draws.slice(0, kPeriod, 2 * kPeriod).copy_(draws.slice(0, 0, kPeriod));
}

const FaultRegistration kOperatorFaults({
    {"operators.product_reads_ten_bits", "aten::bmm", reads_ten_bits("mat2"), "operators.bmm"},
    {"operators.product_rounds_its_halves", "aten::mm",
     in_dtype(at::kBFloat16, "self", splits_the_sum), "operators.mm"},
    {"operators.product_flips_low_bit", "aten::mm", in_dtype(at::kHalf, "self", flips_low_bit),
     "operators.mm"},
    {"operators.tf32_product_reads_five_bits", "aten::mm", reads_five_bits_as_tf32,
     "operators.mm/fp32/*/fast", "sim:5"},
    {"operators.product_ignores_beta", "aten::baddbmm", forces("beta", 1), "operators.baddbmm"},
    {"operators.convolution_reads_ten_bits", "aten::convolution", reads_ten_bits("input"),
     "operators.conv3d"},
    {"operators.convolution_gradient_ignores_strides", "aten::convolution_backward",
     in_dtype(at::kFloat, "input", ignores_strides("grad_output")), "operators.conv1d"},
    {"operators.pooling_counts_padding", "aten::avg_pool2d_backward",
     forces("count_include_pad", 1), "operators.avg_pool2d"},
    {"operators.pooling_overlooks_nan", "aten::max_pool2d_with_indices",
     overlooks("self", [](double x) { return std::isnan(x); }), "operators.max_pool2d"},
    {"operators.variance_in_one_pass", "aten::native_layer_norm",
     in_dtype(at::kFloat, "input", variance_in_one_pass), "operators.layer_norm"},
    {"operators.group_norm_eps_is_off", "aten::native_group_norm", scales("eps", 1.01),
     "operators.group_norm"},
    {"operators.running_variance_is_stale", "aten::native_batch_norm",
     [](Call& call) {
       if (!call.tensors("running_var").empty()) leaves("running_var")(call);
     },
     "operators.batch_norm"},
    {"operators.attention_is_slightly_off", "aten::_safe_softmax", skews(2e-4),
     "operators.attention"},
    {"operators.softmax_flushes_subnormals", "aten::_softmax",
     in_dtype(at::kHalf, "self", rewrites([](double x) { return x < 0x1p-14 ? 0 : x; })),
     "operators.softmax"},
    {"operators.gelu_is_always_tanh", "aten::gelu",
     [](Call& call) {
       call.run().front().variable_data().copy_(at::gelu(call.tensor("self"), "tanh"));
     },
     "operators.gelu"},
    {"operators.exp_saturates", "aten::exp",
     in_dtype(at::kHalf, "self", rewrites([](double x) { return std::isinf(x) ? 65504 : x; })),
     "operators.exp"},
    {"operators.relu_swallows_nan", "aten::relu",
     rewrites([](double x) { return std::isnan(x) ? 0 : x; }), "operators.relu"},
    {"operators.gradient_hides_overflow", "aten::tanh_backward",
     rewrites([](double x) { return std::isfinite(x) ? x : 0; }), "operators.tanh"},
    {"operators.out_form_skips_tail", "aten::mul.out", skips_tail("out"), "operators.mul"},
    {"operators.foreach_stops_after_110_tensors", "aten::_foreach_exp_", leaves("self", 110),
     "operators.exp"},
    {"operators.sum_spoils_its_input", "aten::sum.dim_IntList",
     [](Call& call) {
       call.run();
       corrupts("self")(call);
     },
     "operators.sum"},
    {"operators.embedding_counts_repeats_once", "aten::embedding_dense_backward",
     counts_repeats_once, "operators.embedding"},
    {"operators.loss_ignores_class_weights", "aten::nll_loss_forward", drops("weight"),
     "operators.nll_loss"},
    {"operators.scatter_ignores_strides", "aten::scatter_add", ignores_strides("src"),
     "operators.scatter_add"},
    {"operators.normal_has_no_tails", "aten::normal_",
     in_dtype(at::kFloat, "self", rewrites([](double x) { return std::abs(x - 1) > 7.5 ? 1 : x; })),
     "operators.random/normal/*"},
    {"operators.draws_repeat", "aten::uniform_", repeats_its_draws, "operators.random/uniform/*"},
    {"operators.dropout_rate_is_off", "aten::bernoulli_.float aten::native_dropout",
     scales("p", 0.97), "operators.dropout"},
});

}  // namespace
}  // namespace assay::injection
