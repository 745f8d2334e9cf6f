#include "harness/torch/training/optimizer.h"

#include <map>
#include <tuple>

namespace assay {
namespace {

void check_options(const OptimizerOptions& o) {
  TORCH_CHECK(
      o.lr >= 0 && o.eps >= 0 && o.weight_decay >= 0 && o.momentum >= 0 && o.lr_decay >= 0 &&
          o.initial_accumulator >= 0,
      "lr, eps, weight_decay, momentum, lr_decay and initial_accumulator must not be negative");
  TORCH_CHECK(o.beta1 >= 0 && o.beta1 < 1 && o.beta2 >= 0 && o.beta2 < 1,
              "the betas must be in [0, 1)");
  TORCH_CHECK(!o.nesterov || (o.momentum > 0 && o.dampening == 0),
              "Nesterov momentum requires a momentum and zero dampening");
}

}  // namespace

std::vector<std::string> OptimizerOptions::moments() const {
  if (algorithm == Algorithm::kAdagrad) return {"sum"};
  if (algorithm == Algorithm::kSgd)
    return momentum == 0 ? std::vector<std::string>{} : std::vector<std::string>{"momentum_buffer"};
  if (amsgrad) return {"exp_avg", "exp_avg_sq", "max_exp_avg_sq"};
  return {"exp_avg", "exp_avg_sq"};
}

Optimizer::Optimizer(Tensors parameters, const OptimizerOptions& options)
    : parameters_(std::move(parameters)), options_(options) {
  check_options(options);
  const bool counts_on_device =
      options.form == Form::kFused && options.algorithm != Algorithm::kSgd;
  for (const auto& parameter : parameters_) {
    auto& state = states_.emplace_back();
    state["step"] = at::zeros({}, counts_on_device ? parameter.device() : at::kCPU);
    for (const auto& name : options.moments()) {
      state[name] =
          at::full_like(parameter.detach(), name == "sum" ? options.initial_accumulator : 0);
    }
  }
}

void Optimizer::step(const LossScale& scaling) {
  TORCH_CHECK(options_.form == Form::kFused || (!scaling.scale && !scaling.found_inf),
              "only a fused optimizer takes a loss scale");
  const at::NoGradGuard no_grad;
  // One call of a foreach or fused operator takes tensors of one kind.
  std::map<std::tuple<std::string, at::ScalarType, bool>, UpdateGroup> groups;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const auto& parameter = parameters_[i];
    if (!parameter.grad().defined()) continue;
    const bool first =
        options_.algorithm == Algorithm::kSgd && states_[i].at("step").item<float>() == 0;
    auto& group = groups[{parameter.device().str(), parameter.scalar_type(), first}];
    group.first_step = first;
    group.parameters.push_back(parameter);
    group.gradients.push_back(parameter.grad());
    for (const auto& [name, value] : states_[i]) group.state[name].push_back(value);
  }
  for (auto& [kind, group] : groups) update(options_, group, scaling);
}

void Optimizer::zero_grad() const {
  for (const auto& parameter : parameters_) parameter.mutable_grad().reset();
}

NamedTensors Optimizer::state_dict() const {
  NamedTensors all;
  for (size_t i = 0; i < states_.size(); ++i) {
    for (const auto& [name, value] : states_[i]) all.emplace_back(c10::str(i, '.', name), value);
  }
  return all;
}

}  // namespace assay
