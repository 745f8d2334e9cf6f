// Scaled dot-product attention, by each kernel that the backend has for the case.
#include <algorithm>

#include "fixtures/operators/aten_call.h"
#include "fixtures/operators/attention_kernels.h"
#include "fixtures/operators/exponentials.h"
#include "fixtures/operators/table.h"
#include "harness/torch/compat/quiet_warnings.h"

namespace assay::ops {
namespace {

// Fused kernels split fp32 factors into three TF32 products, and use an exponential of 20 ulps.
constexpr double kProductRoundings = 8;
constexpr double kExponentialRoundings = 40;
/// What models add to hide a position, and fp16 still holds.
constexpr double kHidden = -32768;

bool is_chosen(const AttentionKernel& kernel, const std::vector<c10::IValue>& arguments) try {
  return call_aten_for_number("_fused_sdp_choice", arguments) ==
         static_cast<int64_t>(kernel.number);
} catch (const c10::Error&) {
  // The kernel does not take these arguments, or the backend has no choice to make.
  return false;
}

/// LibTorch keeps cuDNN's backward graph under a key that leaves out the gradient's strides. With a
/// contiguous gradient first, a case's result does not depend on the cases before it.
void build_cudnn_backward_graph(std::vector<c10::IValue> arguments, const at::Tensor& incoming) {
  if (!incoming.defined() || incoming.is_contiguous() || incoming.numel() == 0) return;
  for (auto& argument : arguments) {
    if (argument.isTensor() && argument.toTensor().requires_grad())
      argument = argument.toTensor().detach().requires_grad_();
  }
  call_aten("scaled_dot_product_attention", arguments, Form::kFunctional, {})
      .front()
      .backward(incoming.contiguous());
}

void each_kernel(const std::vector<c10::IValue>& arguments, const at::Tensor& incoming,
                 const std::function<void(const std::string&)>& call) {
  // Each kernel that declines warns why.
  const QuietWarnings quiet;
  // An accelerator's fused kernels are offered for any address, and then abort on an odd one.
  const auto is_aligned = [](const at::Tensor& tensor) {
    return !tensor.defined() || tensor.is_cpu() || tensor.storage_offset() % 8 == 0;
  };
  const bool aligned =
      is_aligned(incoming) && std::ranges::all_of(arguments, [&](const c10::IValue& argument) {
        return !argument.isTensor() || is_aligned(argument.toTensor());
      });
  for (const auto& kernel : kAttentionKernels) {
    const OnlyAttentionKernel only(kernel.number);
    if (kernel.number != at::SDPBackend::math && !(aligned && is_chosen(kernel, arguments)))
      continue;
    if (kernel.number == at::SDPBackend::cudnn_attention)
      build_cudnn_backward_graph(arguments, incoming);
    call(kernel.name);
  }
}

/// Operands 0 to 2 are the queries, keys and values, and 3 is any mask, which repeats.
struct Attention {
  int64_t heads;  ///< Of the whole batch.
  int64_t queries;
  int64_t keys;
  int64_t width;
  int64_t heads_per_key = 1;
  double scale = 0;
  bool causal = false;
  bool additive = false;

  [[nodiscard]] double bias(const Reference& r, int64_t query, int64_t key) const {
    if (causal && key > query) return -HUGE_VAL;
    if (r.inputs.size() < 4) return 0;
    const double mask = r.inputs[3][((query * keys) + key) % r.inputs[3].size()];
    if (additive) return mask;
    return mask == 1 ? 0 : -HUGE_VAL;
  }

  static Approx product(const Reference& r, const Approx& a, double b) {
    const double value = a.value * b;
    return {value,
            (a.error * std::abs(b)) +
                (((kProductRoundings * r.accumulator.roundoff) + r.tf32_loss()) * std::abs(value))};
  }

  [[nodiscard]] Approx dot(const Reference& r, const Array& a, int64_t row, const Array& b,
                           int64_t other) const {
    Sum sum(r.accumulator);
    for (int64_t d = 0; d < width; ++d)
      sum += product(r, a[(row * width) + d], b[(other * width) + d]);
    return sum.total();
  }

  /// Fused kernels round the probabilities for the next product. A row that sees no key has none.
  [[nodiscard]] std::vector<Approx> probabilities(const Reference& r, int64_t row,
                                                  int64_t first_key) const {
    std::vector<Approx> scores;
    bool sees_a_key = false;
    bool finite = true;
    for (int64_t k = 0; k < keys; ++k) {
      const auto score = dot(r, r.inputs[0], row, r.inputs[1], first_key + k) * scale;
      const double added = bias(r, row % queries, k);
      scores.push_back(added == -HUGE_VAL ? held(added, r.accumulator) : score + added);
      sees_a_key = sees_a_key || scores.back().value != -HUGE_VAL;
      finite = finite && std::isfinite(score.value);
    }
    // Kernels hide a non-finite score by adding to it or by replacing it.
    if (!sees_a_key && !finite)
      return std::vector(scores.size(), undecided().widened(r.accumulator));
    const Exponentials all(scores);
    for (auto& p : scores) {
      // The backward pass makes them again, from the logarithm of the sum.
      p = sees_a_key ? exp(all.log_probability(p)) : held(0, r.accumulator);
      p.error += 2 * kExponentialRoundings * r.accumulator.roundoff * p.value;
      p = p.rounded(r.format).widened(r.accumulator);
    }
    return scores;
  }

  void attend(Reference& r, int64_t row, std::array<std::vector<Sum>, 3>& gradients) const {
    const int64_t first_key = row / queries / heads_per_key * keys;
    const auto weights = probabilities(r, row, first_key);
    std::vector<Sum> outputs(static_cast<size_t>(width), Sum(r.accumulator));
    const auto add_row = [&](Sum* sums, const Approx& factor, const Array& rows, int64_t which) {
      for (int64_t d = 0; d < width; ++d) sums[d] += product(r, factor, rows[(which * width) + d]);
    };
    std::vector<Approx> by_weight;
    Sum from_weights(r.accumulator);
    for (int64_t key = first_key; const auto& p : weights) {
      add_row(outputs.data(), p, r.inputs[2], key);
      if (!r.backward) {
        ++key;
        continue;
      }
      add_row(&gradients[2][static_cast<size_t>(key * width)], p, r.incoming, row);
      from_weights += p * by_weight.emplace_back(dot(r, r.incoming, row, r.inputs[2], key++));
    }
    Sum from_output(r.accumulator);
    for (int64_t i = row * width; const auto& sum : outputs) {
      r.output[i] = sum.total().rounded(r.format);
      from_output += product(r, r.output[i], r.incoming[i]);
      ++i;
    }
    if (!r.backward) return;
    const auto shift = either(from_weights.total(), from_output.total());
    for (size_t k = 0; k < weights.size(); ++k) {
      const auto by_score = (weights[k] * (by_weight[k] - shift)).rounded(r.format) * scale;
      const int64_t key = first_key + static_cast<int64_t>(k);
      add_row(&gradients[0][static_cast<size_t>(row * width)], by_score, r.inputs[1], key);
      add_row(&gradients[1][static_cast<size_t>(key * width)], by_score, r.inputs[0], row);
    }
  }

  void operator()(Reference& r) const {
    std::array<std::vector<Sum>, 3> gradients;
    for (size_t i = 0; i < 3; ++i)
      gradients.at(i).resize(r.inputs[i].values.size(), Sum(r.accumulator));
    for (int64_t row = 0; row < heads * queries; ++row) attend(r, row, gradients);
    for (size_t i = 0; i < 3; ++i) {
      // Heads that share a key may each round their part of its gradient.
      for (int64_t j = 0; const auto& sum : gradients.at(i))
        r.gradients[i][j++] = sum.total(r.format, heads_per_key > 1 ? heads_per_key : 0);
    }
  }
};

Problem attend(const Setup& s) {
  const int64_t heads = s.is("shared_keys") ? 4 : s.b * s.c > 2000 ? 1 : 2;
  const int64_t width = s.b == 512 ? 64 : s.c > 2000 || s.b > 2000 ? 2 : 8;
  Attention attention{s.a * heads,
                      s.b,
                      s.c,
                      width,
                      s.is("shared_keys") ? 2 : 1,
                      s.is("scale") ? 0.75 : 1 / std::sqrt(static_cast<double>(width)),
                      s.is("causal"),
                      s.is("additive_mask") || s.is("padding_mask")};
  const Shape queries = {s.a, heads, s.b, width};
  const Shape keys = {s.a, heads / attention.heads_per_key, s.c, width};
  Problem problem{"scaled_dot_product_attention",
                  {{"query", queries}, {"key", keys}, {"value", keys}},
                  {{"is_causal", attention.causal}, {"enable_gqa", attention.heads_per_key > 1}},
                  queries,
                  attention};
  if (s.is("scale")) problem.options["scale"] = attention.scale;
  if (s.is("additive_mask"))
    problem.operands.push_back(Operand{"attn_mask", {s.b, s.c}}.constant());
  if (s.is("padding_mask")) {
    problem.operands.push_back(listed("attn_mask", {1, 1, 1, s.c}, {}, [=](int64_t key) {
      return 3 * key > 2 * s.c ? kHidden : 0;
    }));
  }
  // Some rows of this one see no key at all, and give zeros.
  if (s.is("boolean_mask"))
    problem.operands.push_back(indices("attn_mask", {s.b, s.c}, 2, at::kBool));
  problem.kernels = each_kernel;
  problem.scratch = attention.heads * s.b * s.c;
  return problem;
}

const OperatorRegistration kAttention(
    all_by(Library::kAttention,
           {
               {"attention",
                {"plain", "causal", "scale", "boolean_mask", "additive_mask", "padding_mask",
                 "shared_keys"},
                {{"", "queries", "keys"}, 1, false, {1, 512, 512}, 128},
                {Values::kOrdinary, Values::kSameSign, Values::kWide, Values::kNonFinite},
                attend},
           }));

}  // namespace
}  // namespace assay::ops
