// Gradient clipping, as torch.nn.utils does it.
#pragma once

#include <optional>

#include "harness/torch/training/module.h"

namespace assay {

/// Exactly one of `max_norm` and `max_value` is set.
struct Clipping {
  std::optional<double> max_norm;
  std::optional<double> max_value;
  double norm_type = 2;
  bool foreach = false;
  bool error_if_nonfinite = true;
};

/// The norm of the per-tensor norms; 0 for no elements.
at::Tensor total_norm(const Tensors& gradients, double norm_type, bool foreach);

/// Clips in place. By norm, it returns the total norm before clipping.
at::Tensor clip(const Tensors& gradients, const Clipping& clipping);

}  // namespace assay
