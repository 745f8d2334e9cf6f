// The arithmetic of one optimizer step.
#include <cmath>

#include "harness/torch/training/optimizer.h"

namespace assay {
namespace {

using Scalars = std::vector<at::Scalar>;

/// The single-tensor and foreach forms run the same sequence: one operator call per tensor, or
/// one `_foreach_` call for all.
class ListOps {
 public:
  explicit ListOps(Form form) : foreach_(form == Form::kForeach) {}

  [[nodiscard]] Tensors neg(const Tensors& a) const {
    return foreach_ ? at::_foreach_neg(a) : each(a, [&](size_t i) { return -a[i]; });
  }
  [[nodiscard]] Tensors sqrt(const Tensors& a) const {
    return foreach_ ? at::_foreach_sqrt(a) : each(a, [&](size_t i) { return a[i].sqrt(); });
  }
  [[nodiscard]] Tensors add(const Tensors& a, const Tensors& b, double alpha) const {
    return foreach_ ? at::_foreach_add(a, b, alpha)
                    : each(a, [&](size_t i) { return a[i].add(b[i], alpha); });
  }
  void add_(const Tensors& a, const Tensors& b, double alpha) const {
    if (foreach_) return at::_foreach_add_(a, b, alpha);
    each(a, [&](size_t i) { return a[i].add_(b[i], alpha); });
  }
  void add_(const Tensors& a, double value) const {
    if (foreach_) return at::_foreach_add_(a, value);
    each(a, [&](size_t i) { return a[i].add_(value); });
  }
  void mul_(const Tensors& a, double value) const {
    if (foreach_) return at::_foreach_mul_(a, value);
    each(a, [&](size_t i) { return a[i].mul_(value); });
  }
  void div_(const Tensors& a, const Scalars& values) const {
    if (foreach_) return at::_foreach_div_(a, values);
    each(a, [&](size_t i) { return a[i].div_(values[i]); });
  }
  void lerp_(const Tensors& a, const Tensors& b, double weight) const {
    if (foreach_) return at::_foreach_lerp_(a, b, weight);
    each(a, [&](size_t i) { return a[i].lerp_(b[i], weight); });
  }
  void maximum_(const Tensors& a, const Tensors& b) const {
    if (foreach_) return at::_foreach_maximum_(a, b);
    each(a, [&](size_t i) {
      auto out = a[i];
      return at::maximum_out(out, a[i], b[i]);
    });
  }
  void add_square_(const Tensors& a, const Tensors& b, double value) const {
    if (foreach_) return at::_foreach_addcmul_(a, b, b, value);
    each(a, [&](size_t i) { return a[i].addcmul_(b[i], b[i], value); });
  }
  void addcdiv_(const Tensors& a, const Tensors& b, const Tensors& c, const Scalars& values) const {
    if (foreach_) return at::_foreach_addcdiv_(a, b, c, values);
    each(a, [&](size_t i) { return a[i].addcdiv_(b[i], c[i], values[i]); });
  }

 private:
  static Tensors each(const Tensors& list, c10::function_ref<at::Tensor(size_t)> operation) {
    Tensors results;
    for (size_t i = 0; i < list.size(); ++i) results.push_back(operation(i));
    return results;
  }

  bool foreach_;
};

Scalars per_step(UpdateGroup& group, c10::function_ref<double(double)> of_step) {
  Scalars values;
  for (const auto& step : group.state["step"]) values.emplace_back(of_step(step.item<double>()));
  return values;
}

void adam(const OptimizerOptions& o, const ListOps& ops, UpdateGroup& group,
          const Tensors& gradients) {
  const auto& mean = group.state["exp_avg"];
  const auto& square = group.state["exp_avg_sq"];
  ops.lerp_(mean, gradients, 1 - o.beta1);
  ops.mul_(square, o.beta2);
  ops.add_square_(square, gradients, 1 - o.beta2);
  if (o.amsgrad) ops.maximum_(group.state["max_exp_avg_sq"], square);
  const auto denominator = ops.sqrt(o.amsgrad ? group.state["max_exp_avg_sq"] : square);
  ops.div_(denominator,
           per_step(group, [&](double step) { return std::sqrt(1 - std::pow(o.beta2, step)); }));
  ops.add_(denominator, o.eps);
  ops.addcdiv_(group.parameters, mean, denominator,
               per_step(group, [&](double step) { return -o.lr / (1 - std::pow(o.beta1, step)); }));
}

void sgd(const OptimizerOptions& o, const ListOps& ops, UpdateGroup& group, Tensors gradients) {
  if (o.momentum != 0) {
    const auto& buffers = group.state["momentum_buffer"];
    if (group.first_step) {
      for (size_t i = 0; i < buffers.size(); ++i) buffers[i].copy_(gradients[i]);
    } else {
      ops.mul_(buffers, o.momentum);
      ops.add_(buffers, gradients, 1 - o.dampening);
    }
    gradients = o.nesterov ? ops.add(gradients, buffers, o.momentum) : buffers;
  }
  ops.add_(group.parameters, gradients, -o.lr);
}

void adagrad(const OptimizerOptions& o, const ListOps& ops, UpdateGroup& group,
             const Tensors& gradients) {
  ops.add_square_(group.state["sum"], gradients, 1);
  const auto denominator = ops.sqrt(group.state["sum"]);
  ops.add_(denominator, o.eps);
  ops.addcdiv_(group.parameters, gradients, denominator, per_step(group, [&](double step) {
                 return -o.lr / (1 + ((step - 1) * o.lr_decay));
               }));
}

void unfused_update(const OptimizerOptions& o, UpdateGroup& group) {
  const ListOps ops(o.form);
  auto gradients = o.maximize ? ops.neg(group.gradients) : group.gradients;
  if (o.weight_decay != 0 && o.algorithm == Algorithm::kAdamW) {
    ops.mul_(group.parameters, 1 - (o.lr * o.weight_decay));
  } else if (o.weight_decay != 0) {
    gradients = ops.add(gradients, group.parameters, o.weight_decay);
  }
  if (o.algorithm == Algorithm::kSgd) return sgd(o, ops, group, gradients);
  if (o.algorithm == Algorithm::kAdagrad) return adagrad(o, ops, group, gradients);
  adam(o, ops, group, gradients);
}

void fused_update(const OptimizerOptions& o, UpdateGroup& group, const LossScale& scaling) {
  auto& state = group.state;
  const auto& [scale, found_inf] = scaling;
  switch (o.algorithm) {
    case Algorithm::kAdam:
      return at::_fused_adam_(group.parameters, group.gradients, state["exp_avg"],
                              state["exp_avg_sq"], state["max_exp_avg_sq"], state["step"], o.lr,
                              o.beta1, o.beta2, o.weight_decay, o.eps, o.amsgrad, o.maximize, scale,
                              found_inf);
    case Algorithm::kAdamW:
      return at::_fused_adamw_(group.parameters, group.gradients, state["exp_avg"],
                               state["exp_avg_sq"], state["max_exp_avg_sq"], state["step"], o.lr,
                               o.beta1, o.beta2, o.weight_decay, o.eps, o.amsgrad, o.maximize,
                               scale, found_inf);
    case Algorithm::kSgd:
      return at::_fused_sgd_(group.parameters, group.gradients, state["momentum_buffer"],
                             o.weight_decay, o.momentum, o.lr, o.dampening, o.nesterov, o.maximize,
                             group.first_step && o.momentum != 0, scale, found_inf);
    case Algorithm::kAdagrad:
      return at::_fused_adagrad_(group.parameters, group.gradients, state["sum"], state["step"],
                                 o.lr, o.lr_decay, o.weight_decay, o.eps, o.maximize, scale,
                                 found_inf);
  }
}

}  // namespace

void update(const OptimizerOptions& options, UpdateGroup& group, const LossScale& scaling) {
  const auto& steps = group.state["step"];
  at::_foreach_add_(steps, 1);
  if (options.form != Form::kFused) return unfused_update(options, group);
  fused_update(options, group, scaling);
  if (scaling.found_inf) {
    at::_foreach_sub_(
        steps, Tensors(steps.size(), scaling.found_inf->to(steps.front().device()).reshape({})));
  }
}

}  // namespace assay
