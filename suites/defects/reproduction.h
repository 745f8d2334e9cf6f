// Stand-alone reproductions of the entries in known-defects.json. None uses a reference of assay's:
// each has exact numbers or a gap far beyond any rounding, so it shows that the fault is LibTorch's
// and not a bound's. `trigger` and `control` differ in one thing. Run one with, for example:
//
//   assay run --filter defects.fused_sgd_low_precision/trigger
#pragma once

#include "harness/torch/dispatch/gradients.h"
#include "harness/worker/api/case.h"

namespace assay {

inline Axis<bool> trigger_or_control() { return {"role", {{"trigger", true}, {"control", false}}}; }

inline at::TensorOptions floats_on(Context& ctx) {
  return at::TensorOptions(ctx.device()).dtype(at::kFloat);
}

/// `narrow` for the trigger, and fp32 for the control.
inline at::TensorOptions narrow_if(bool trigger, Context& ctx,
                                   at::ScalarType narrow = at::kBFloat16) {
  return floats_on(ctx).dtype(trigger ? narrow : at::kFloat);
}

/// Made on the host, so that a lazy backend's compiler cannot work the result out from constants.
inline at::Tensor sent(Context& ctx, const at::Tensor& host, at::ScalarType dtype = at::kFloat) {
  return host.to(dtype).to(ctx.device());
}

inline at::Tensor filled(Context& ctx, at::IntArrayRef shape, double value,
                         at::ScalarType dtype = at::kFloat) {
  return sent(ctx, at::full(shape, value, at::kDouble), dtype);
}

inline at::ScalarType fp16_if(bool trigger) { return trigger ? at::kHalf : at::kFloat; }

inline at::Tensor zero_indices(Context& ctx, int64_t count) {
  return at::zeros({count}, floats_on(ctx).dtype(at::kLong));
}

/// The gradient of `leaf` if that of `output` is all ones.
inline at::Tensor gradient_of(const at::Tensor& leaf, const at::Tensor& output) {
  output.backward(at::ones_like(output));
  return leaf.grad();
}

/// The gradient of `leaf` as a function of the incoming one, summed and differentiated by that. It
/// is zero if the first gradient is a constant to autograd.
inline at::Tensor differentiated_twice(const at::Tensor& leaf, const at::Tensor& output) {
  const auto incoming = at::ones_like(output).requires_grad_();
  const auto first = gradients_of({output}, {leaf}, {incoming}, /*differentiable=*/true).front();
  if (!first.requires_grad()) return at::zeros_like(output);
  return gradients_of({first}, {incoming, leaf}, {at::ones_like(first)}).front();
}

/// For gaps that a tolerance of 1% would hide.
inline void expect_within(Context& ctx, const at::Tensor& actual, double value, double bound) {
  ctx.expect_close("result", actual, Expected(actual.sizes().vec(), {value, bound}));
}

/// Every element is within 1% of `value`.
inline void expect_near(Context& ctx, const at::Tensor& actual, double value) {
  expect_within(ctx, actual, value, std::abs(value) / 100);
}

inline void expect_alike(Context& ctx, const at::Tensor& actual, const at::Tensor& expected) {
  ctx.expect_close("result", actual,
                   to_array(expected).map([](double x) { return Approx(x, 0.01); }));
}

inline at::Tensor wavy(Context& ctx, at::IntArrayRef shape, double pace) {
  return (at::arange(c10::multiply_integers(shape), floats_on(ctx)) * pace).sin().view(shape);
}

}  // namespace assay

/// Registers the function `name` as `defects.name/trigger` and `defects.name/control`.
#define ASSAY_REPRODUCTION(name) ASSAY_CASE(defects, name).over(trigger_or_control()).by_name_only()
