// Loss scaling for fp16, as torch.amp.GradScaler does it, on ATen's AMP operators.
#pragma once

#include <map>

#include "harness/torch/training/optimizer.h"

namespace assay {

struct ScalerOptions {
  double initial_scale = 65536;
  int64_t growth_interval = 2000;
};

/// Per step: scale(), backward, optionally unscale(), step() for each optimizer, update().
class GradScaler {
 public:
  explicit GradScaler(const ScalerOptions& options = {});

  [[nodiscard]] at::Tensor scale(const at::Tensor& loss);

  /// Throws if called twice or after step(), or for fp16 gradients.
  void unscale(const Optimizer& optimizer);

  /// Steps unless a gradient is not finite. A fused optimizer unscales and skips by itself.
  void step(Optimizer& optimizer);

  /// Backs off after a skipped step, and grows after enough good ones.
  void update();

  [[nodiscard]] double current_scale() const { return scale_.item<double>(); }
  [[nodiscard]] NamedTensors state_dict() const {
    return {{"scale", scale_}, {"growth_tracker", growth_tracker_}};
  }

 private:
  struct Progress {
    at::Tensor found_inf;
    bool stepped = false;
  };

  [[nodiscard]] at::Tensor check_and_multiply(const Optimizer& optimizer,
                                              const at::Tensor& factor) const;

  ScalerOptions options_;
  at::Tensor scale_;
  at::Tensor growth_tracker_;
  std::map<const Optimizer*, Progress> progress_;
};

}  // namespace assay
