#include "harness/torch/training/clipping.h"

#include <cmath>

namespace assay {
namespace {

void clip_by_value(const Tensors& gradients, double limit, bool foreach) {
  if (foreach && !gradients.empty()) {
    at::_foreach_clamp_min_(gradients, -limit);
    at::_foreach_clamp_max_(gradients, limit);
    return;
  }
  for (const auto& gradient : gradients) gradient.clamp_(-limit, limit);
}

at::Tensor clip_by_norm(const Tensors& gradients, double limit, const Clipping& clipping) {
  auto total = total_norm(gradients, clipping.norm_type, clipping.foreach);
  TORCH_CHECK(!clipping.error_if_nonfinite || std::isfinite(total.item<double>()),
              "the total norm of the gradients is non-finite, so they cannot be clipped");
  const auto factor = (total + 1e-6).reciprocal().mul(limit).clamp_max(1);
  if (clipping.foreach && !gradients.empty()) {
    at::_foreach_mul_(gradients, factor);
  } else {
    for (const auto& gradient : gradients) gradient.mul_(factor);
  }
  return total;
}

}  // namespace

at::Tensor total_norm(const Tensors& gradients, double norm_type, bool foreach) {
  const at::NoGradGuard no_grad;
  auto tensors = gradients;
  // ATen refuses the infinity norm of an empty tensor.
  if (std::isinf(norm_type))
    std::erase_if(tensors, [](const at::Tensor& tensor) { return tensor.numel() == 0; });
  if (tensors.empty()) return at::zeros({});
  if (foreach) {
    tensors = at::_foreach_norm(tensors, norm_type);
  } else {
    for (auto& tensor : tensors) tensor = at::linalg_vector_norm(tensor, norm_type);
  }
  return at::linalg_vector_norm(at::stack(tensors), norm_type);
}

at::Tensor clip(const Tensors& gradients, const Clipping& clipping) {
  TORCH_CHECK(clipping.max_norm.has_value() != clipping.max_value.has_value(),
              "clipping takes exactly one of max_norm and max_value");
  const at::NoGradGuard no_grad;
  if (clipping.max_norm) return clip_by_norm(gradients, *clipping.max_norm, clipping);
  clip_by_value(gradients, clipping.max_value.value_or(0), clipping.foreach);
  return {};
}

}  // namespace assay
