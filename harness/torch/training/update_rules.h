// The arithmetic of one optimizer step.
#pragma once

#include <map>
#include <string>

#include "harness/torch/training/optimizer.h"

namespace assay {

/// Parameters of one device and dtype, with their gradients and state in the same order.
struct UpdateGroup {
  Tensors parameters;
  Tensors gradients;
  std::map<std::string, Tensors> state;
  bool first_step = false;  ///< SGD's momentum starts as the first gradient.
};

void update(const OptimizerOptions& options, UpdateGroup& group, const LossScale& scaling);

}  // namespace assay
