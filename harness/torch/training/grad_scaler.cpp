#include "harness/torch/training/grad_scaler.h"

namespace assay {

GradScaler::GradScaler(const ScalerOptions& options)
    : options_(options),
      scale_(at::full({}, options.initial_scale, at::kFloat)),
      growth_tracker_(at::zeros({}, at::kInt)) {}

at::Tensor GradScaler::scale(const at::Tensor& loss) {
  scale_ = scale_.to(loss.device());
  growth_tracker_ = growth_tracker_.to(loss.device());
  return loss * scale_;
}

void GradScaler::unscale(const Optimizer& optimizer) {
  const auto earlier = progress_.find(&optimizer);
  TORCH_CHECK(earlier == progress_.end(),
              earlier->second.stepped
                  ? "unscale() was called after step()"
                  : "unscale() has already been called since the last update()");
  for (const auto& gradient : gradients_of(optimizer.parameters())) {
    TORCH_CHECK(gradient.scalar_type() != at::kHalf, "attempting to unscale FP16 gradients");
  }
  // The reciprocal is taken in float64 on the host, since not every device has that format.
  const auto inverse = at::full({}, 1 / current_scale(), scale_.options());
  progress_[&optimizer] = {check_and_multiply(optimizer, inverse)};
}

void GradScaler::step(Optimizer& optimizer) {
  const bool unscaled = progress_.contains(&optimizer);
  TORCH_CHECK(!unscaled || !progress_.at(&optimizer).stepped,
              "step() has already been called since the last update()");
  if (optimizer.options().form == Form::kFused) {
    if (!unscaled) progress_[&optimizer] = {check_and_multiply(optimizer, at::ones_like(scale_))};
    optimizer.step(
        {unscaled ? std::nullopt : std::optional(scale_), progress_.at(&optimizer).found_inf});
  } else {
    if (!unscaled) unscale(optimizer);
    if (progress_.at(&optimizer).found_inf.item<float>() == 0) optimizer.step();
  }
  progress_.at(&optimizer).stepped = true;
}

void GradScaler::update() {
  TORCH_CHECK(!progress_.empty(), "update() was called before any gradient was checked");
  auto found_inf = at::zeros_like(scale_);
  for (const auto& [optimizer, progress] : progress_) found_inf += progress.found_inf;
  at::_amp_update_scale_(scale_, growth_tracker_, found_inf, /*scale_growth_factor=*/2,
                         /*scale_backoff_factor=*/0.5, options_.growth_interval);
  progress_.clear();
}

at::Tensor GradScaler::check_and_multiply(const Optimizer& optimizer,
                                          const at::Tensor& factor) const {
  const at::NoGradGuard no_grad;
  std::map<at::ScalarType, Tensors> by_dtype;
  for (const auto& gradient : gradients_of(optimizer.parameters()))
    by_dtype[gradient.scalar_type()].push_back(gradient);
  auto found_inf = at::zeros_like(scale_);
  for (const auto& [dtype, gradients] : by_dtype)
    at::_amp_foreach_non_finite_check_and_unscale_(gradients, found_inf, factor);
  return found_inf;
}

}  // namespace assay
