// Scaled dot-product attention, by each kernel that the backend has for the case.
#include <algorithm>

#include "fixtures/operators/aten_call.h"
#include "fixtures/operators/attention_kernels.h"
#include "fixtures/operators/attention_reference.h"
#include "fixtures/operators/table.h"
#include "harness/torch/compat/quiet_warnings.h"
#include "harness/torch/dispatch/recording.h"

namespace assay::ops {
namespace {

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
    if (auto* recording = Recording::active()) {
      recording->add_setting(
          fmt::format("only = torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend({})); "
                      "only.__enter__()  # {}",
                      static_cast<int>(kernel.number), kernel.name));
    }
    call(kernel.name);
  }
}

/// Without a mask.
Problem attention_problem(const Attention& attention, int64_t batch, int64_t heads,
                          void (Attention::*reference)(Reference&) const) {
  const Shape queries = {batch, heads, attention.queries, attention.width};
  const Shape keys = {batch, heads / attention.heads_per_key, attention.keys, attention.width};
  Problem problem{"scaled_dot_product_attention",
                  {{"query", queries}, {"key", keys}, {"value", keys}},
                  {{"is_causal", attention.causal}, {"enable_gqa", attention.heads_per_key > 1}},
                  queries,
                  [=](Reference& r) { (attention.*reference)(r); }};
  problem.kernels = each_kernel;
  problem.scratch = attention.heads * attention.queries * attention.keys;
  return problem;
}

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
  auto problem = attention_problem(attention, s.a, heads, &Attention::by_terms);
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
  return problem;
}

/// The mask of a variant, for a batch of 2 if the samples differ in it.
std::optional<Operand> model_mask(const Setup& s, int64_t heads) {
  constexpr double kLowestBf16 = -0x1.fep127;
  const int64_t length = s.c;
  const auto mask = [&](const Shape& shape, bool boolean,
                        const std::function<double(int64_t, int64_t, int64_t)>& value) {
    return listed(
        "attn_mask", shape, boolean ? std::optional(at::kBool) : std::nullopt,
        [=](int64_t i) { return value(i / length / shape[2], i / length % shape[2], i % length); });
  };
  const Shape square = {1, 1, length, length};
  if (s.is("window"))
    return mask(square, true, [](auto, auto q, auto k) { return k <= q && q - k < 33; });
  if (s.is("documents"))
    return mask(square, true,
                [](auto, auto q, auto k) { return k <= q && (q + 27) / 45 == (k + 27) / 45; });
  if (s.is("right_padding"))
    return mask({2, 1, 1, length}, true,
                [=](auto sample, auto, auto k) { return sample == 0 || 5 * k < 2 * length; });
  if (s.is("left_padding")) {
    return mask({2, 1, length, length}, false, [=](auto sample, auto q, auto k) {
      return k == q || (k < q && 5 * k >= 3 * sample * length) ? 0 : kLowestBf16;
    });
  }
  if (!s.is("alibi")) return std::nullopt;
  return mask({1, heads, length, length}, false, [](auto head, auto q, auto k) {
    return k > q ? -HUGE_VAL : static_cast<double>((k - q) * (head + 1)) / 64;
  });
}

/// The extents are the width of a head, the heads that share a key, and the length.
Problem attend_as_models_do(const Setup& s) {
  const auto width = static_cast<double>(s.a);
  const std::map<std::string, double> scales = {
      {"unit_scale", 1}, {"small_scale", 1 / width}, {"zero_scale", 0}, {"negative_scale", -0.125}};
  const bool scaled = scales.contains(s.variant);
  const int64_t batch = s.variant.ends_with("padding") ? 2 : 1;
  const int64_t heads = 2 * s.b / batch;
  const auto mask = model_mask(s, heads);
  const int64_t queries = s.is("one_query") ? 1 : s.is("fewer_queries") ? (s.c / 2) + 3 : s.c;
  const int64_t keys = s.is("fewer_keys") ? (s.c / 2) + 3 : s.c;
  const Attention attention{batch * heads,
                            queries,
                            keys,
                            s.a,
                            s.b,
                            scaled ? scales.at(s.variant) : 1 / std::sqrt(width),
                            !mask && !s.is("full") && queries > 1,
                            mask && !mask->dtype};
  auto problem = attention_problem(attention, batch, heads, &Attention::by_matrices);
  if (scaled) problem.options["scale"] = attention.scale;
  if (mask) problem.operands.push_back(*mask);
  return problem;
}

Sizes model_heads() {
  Sizes sizes{.costly = true};
  for (const auto& size : std::vector<Extents>{{64, 1, 129},
                                               {64, 1, 513},
                                               {64, 4, 128},
                                               {80, 1, 191},
                                               {128, 1, 257},
                                               {128, 4, 127},
                                               {128, 7, 65},
                                               {128, 8, 63},
                                               {256, 1, 64},
                                               {256, 2, 97}}) {
    sizes.own.emplace_back(fmt::format("head{}_gqa{}_length{}", size[0], size[1], size[2]), size);
  }
  return sizes;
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
               {.name = "model_attention",
                .variants = {"causal", "full", "window", "documents", "right_padding",
                             "left_padding", "alibi", "one_query", "fewer_queries", "fewer_keys",
                             "unit_scale", "small_scale", "zero_scale", "negative_scale"},
                .sizes = model_heads(),
                .values = {Values::kOrdinary},
                .pose = attend_as_models_do,
                .light = true,
                .dtypes = {at::kFloat, at::kBFloat16, at::kHalf},
                .layouts = {"contiguous", "all_heads_inner"}},
           }));

}  // namespace
}  // namespace assay::ops
