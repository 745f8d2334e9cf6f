// Holds one rank's part of a batch normalisation to the reference for the whole batch.
#pragma once

#include "harness/oracle/batch_norm_reference.h"
#include "harness/torch/training/module.h"
#include "harness/worker/api/context.h"

namespace assay {

class FullBatch {
 public:
  /// Make it before the forward, while `layer` has its earlier statistics.
  FullBatch(const Module& layer, const at::Tensor& whole_input, double eps)
      : layer_(&layer),
        mean_(to_array(layer.tensor("running_mean"))),
        variance_(to_array(layer.tensor("running_var"))),
        reference_(to_array(whole_input), whole_input.scalar_type(), values_or("weight", 1),
                   values_or("bias", 0), eps) {
    if (!layer.is_training()) reference_.use_statistics(mean_, variance_);
  }

  [[nodiscard]] const reference::BatchNormalization& reference() const { return reference_; }

  void expect_running_statistics(Context& ctx, double momentum) const {
    const bool updated = layer_->is_training();
    ctx.expect_close("running mean", layer_->tensor("running_mean"),
                     updated ? reference_.running_mean(mean_, momentum) : exactly(mean_));
    ctx.expect_close(
        "running variance", layer_->tensor("running_var"),
        updated ? reference_.running_variance(variance_, momentum) : exactly(variance_));
  }

 private:
  [[nodiscard]] Array values_or(const char* name, double fallback) const {
    const auto tensor = layer_->tensor(name);
    return tensor.defined() ? to_array(tensor) : Array(mean_.shape, fallback);
  }

  const Module* layer_;
  Array mean_;
  Array variance_;
  reference::BatchNormalization reference_;
};

}  // namespace assay
