#include "harness/torch/training/precision.h"

#include "harness/torch/distributed/activity.h"
#include "harness/torch/training/autocast.h"

namespace assay {

at::ScalarType compute_dtype(Precision precision) {
  constexpr std::array kDtypes = {at::kDouble,   at::kFloat, at::kHalf,
                                  at::kBFloat16, at::kHalf,  at::kBFloat16};
  return kDtypes.at(static_cast<size_t>(precision));
}

at::ScalarType parameter_dtype(Precision precision) {
  return is_mixed(precision) ? at::kFloat : compute_dtype(precision);
}

at::Tensor PrecisionPlugin::forward(Module& module, const at::Tensor& input) {
  const auto output =
      module(input.is_floating_point() ? input.to(compute_dtype(precision_)) : input);
  return output.to(precision_ == Precision::k64True ? at::kDouble : at::kFloat);
}

at::Tensor PrecisionPlugin::clip_gradients(Optimizer& optimizer, const Clipping& clipping) {
  unscale(optimizer);
  return clip(gradients_of(optimizer.parameters()), clipping);
}

MixedPrecision::MixedPrecision(Precision precision, const ScalerOptions& scaling)
    : PrecisionPlugin(precision) {
  TORCH_CHECK(is_mixed(precision), "MixedPrecision takes 16-mixed or bf16-mixed, not ",
              name_of(precision));
  if (precision == Precision::k16Mixed) scaler_.emplace(scaling);
}

at::Tensor MixedPrecision::forward(Module& module, const at::Tensor& input) {
  const Autocast autocast(input.device().type(), compute_dtype(precision()));
  return PrecisionPlugin::forward(module, input);
}

void PrecisionPlugin::backward(const at::Tensor& loss) {
  loss.backward();
  // Under DDP, that included the all-reduce of the gradients.
  leave_collective();
}

void MixedPrecision::backward(const at::Tensor& loss) {
  PrecisionPlugin::backward(scaler_ ? scaler_->scale(loss) : loss);
}

void MixedPrecision::unscale(Optimizer& optimizer) {
  if (!scaler_ || unscaled_ == &optimizer) return;
  scaler_->unscale(optimizer);
  unscaled_ = &optimizer;
}

at::Tensor MixedPrecision::clip_gradients(Optimizer& optimizer, const Clipping& clipping) {
  TORCH_CHECK(
      !scaler_ || optimizer.options().form != Form::kFused,
      "a fused optimizer unscales the gradients itself, so it does not allow gradient clipping");
  return PrecisionPlugin::clip_gradients(optimizer, clipping);
}

void MixedPrecision::step(Optimizer& optimizer) {
  if (!scaler_) return optimizer.step();
  scaler_->step(optimizer);
  scaler_->update();
  unscaled_ = nullptr;
}

NamedTensors MixedPrecision::state_dict() const {
  return scaler_ ? scaler_->state_dict() : NamedTensors{};
}

std::shared_ptr<PrecisionPlugin> make_precision_plugin(Precision precision,
                                                       const ScalerOptions& scaling) {
  if (is_mixed(precision)) return std::make_shared<MixedPrecision>(precision, scaling);
  return std::make_shared<PrecisionPlugin>(precision);
}

}  // namespace assay
