// Precision plugins: what a number format changes about a training step.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "harness/torch/training/clipping.h"
#include "harness/torch/training/grad_scaler.h"

namespace assay {

enum class Precision : uint8_t { k64True, k32True, k16Mixed, kBf16Mixed, k16True, kBf16True };
constexpr auto spellings(Precision /*tag*/) {
  return spelled("64-true", "32-true", "16-mixed", "bf16-mixed", "16-true", "bf16-true");
}

constexpr bool is_mixed(Precision precision) {
  return precision == Precision::k16Mixed || precision == Precision::kBf16Mixed;
}

/// The dtype that a module's input and its matrix products have.
at::ScalarType compute_dtype(Precision precision);

/// The dtype of parameters and gradients.
at::ScalarType parameter_dtype(Precision precision);

/// The `-true` precisions, and the base of every other plugin.
class PrecisionPlugin {
 public:
  explicit PrecisionPlugin(Precision precision) : precision_(precision) {}
  virtual ~PrecisionPlugin() = default;

  [[nodiscard]] Precision precision() const { return precision_; }

  virtual void convert_module(Module& module) { module.to(parameter_dtype(precision_)); }

  /// Casts a floating input down, and the output to fp32 or float64. Under dp it is called on each
  /// replica's thread, at the same time.
  virtual at::Tensor forward(Module& module, const at::Tensor& input);

  virtual void backward(const at::Tensor& loss);

  /// Makes the gradients the true ones. It may be called any number of times before step().
  virtual void unscale(Optimizer& /*optimizer*/) {}

  /// Unscales first.
  virtual at::Tensor clip_gradients(Optimizer& optimizer, const Clipping& clipping);

  virtual void step(Optimizer& optimizer) { optimizer.step(); }

  /// The tensors are the live ones: loading a checkpoint writes into them.
  [[nodiscard]] virtual NamedTensors state_dict() const { return {}; }

 private:
  Precision precision_;
};

/// Autocast, with a gradient scaler for `16-mixed`. It computes in fp16 on the CPU too; only the
/// connector falls back to bf16 there.
class MixedPrecision : public PrecisionPlugin {
 public:
  explicit MixedPrecision(Precision precision, const ScalerOptions& scaling = {});

  at::Tensor forward(Module& module, const at::Tensor& input) override;
  void backward(const at::Tensor& loss) override;
  void unscale(Optimizer& optimizer) override;
  /// With a scaler it refuses a fused optimizer, as Lightning does.
  at::Tensor clip_gradients(Optimizer& optimizer, const Clipping& clipping) override;
  void step(Optimizer& optimizer) override;
  [[nodiscard]] NamedTensors state_dict() const override;

  /// 1 without a scaler.
  [[nodiscard]] double loss_scale() const { return scaler_ ? scaler_->current_scale() : 1; }

 private:
  std::optional<GradScaler> scaler_;
  const Optimizer* unscaled_ = nullptr;
};

std::shared_ptr<PrecisionPlugin> make_precision_plugin(Precision precision,
                                                       const ScalerOptions& scaling = {});

}  // namespace assay
