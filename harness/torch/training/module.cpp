#include "harness/torch/training/module.h"

#include <algorithm>

#include "harness/torch/dispatch/operator_trace.h"
#include "reports/base/text.h"

namespace assay {
namespace {

class FunctionModule final : public Module {
 public:
  explicit FunctionModule(std::function<at::Tensor(Module&, const at::Tensor&)> function)
      : function_(std::move(function)) {}

 protected:
  at::Tensor forward(const at::Tensor& input) override { return function_(*this, input); }
  [[nodiscard]] ModulePtr shallow_copy() const override {
    return std::make_shared<FunctionModule>(*this);
  }

 private:
  std::function<at::Tensor(Module&, const at::Tensor&)> function_;
};

}  // namespace

at::Tensor Module::operator()(const at::Tensor& input) {
  auto output = forward(input);
  return hook_ ? hook_(input, output) : output;
}

void Module::add_parameter(std::string name, const at::Tensor& value) {
  parameters_.emplace_back(std::move(name), value.detach().requires_grad_());
}

at::Tensor Module::tensor(const std::string& name) const {
  for (const auto* tensors : {&parameters_, &buffers_}) {
    for (const auto& [key, value] : *tensors) {
      if (key == name) return value;
    }
  }
  return {};
}

Module& Module::child(const std::string& name) const {
  const auto found = std::ranges::find(children_, name, &Children::value_type::first);
  TORCH_CHECK(found != children_.end(), "the module has no child named ", name);
  return *found->second;
}

Tensors Module::parameters() const {
  return transformed(named_parameters(), &NamedTensors::value_type::second);
}

NamedTensors Module::state_dict() const {
  auto state = named_parameters();
  std::ranges::move(named_buffers(), std::back_inserter(state));
  return state;
}

void Module::to(at::Device device) {
  convert([&](const at::Tensor& value) { return value.to(device); });
}

void Module::to(at::ScalarType dtype) {
  convert(
      [&](const at::Tensor& value) { return value.is_floating_point() ? value.to(dtype) : value; });
}

void Module::train(bool training) {
  visit([&](Module& module) { module.training_ = training; });
}

void Module::visit(const std::function<void(Module&)>& action) {
  action(*this);
  for (const auto& [name, module] : children_) module->visit(action);
}

ModulePtr Module::replicate(const TensorMap& parameter, const TensorMap& buffer) const {
  auto replica = shallow_copy();
  for (auto& [name, value] : replica->parameters_) value = parameter(value);
  for (auto& [name, value] : replica->buffers_) value = buffer(value);
  for (auto& [name, module] : replica->children_) module = module->replicate(parameter, buffer);
  return replica;
}

ModulePtr Module::clone() const {
  const auto copy = [](const at::Tensor& value) {
    return value.detach().clone().requires_grad_(value.requires_grad());
  };
  return replicate(copy, copy);
}

NamedTensors Module::collect(NamedTensors Module::* kind) const {
  auto all = this->*kind;
  for (const auto& [prefix, module] : children_) {
    for (const auto& [name, value] : module->collect(kind))
      all.emplace_back(c10::str(prefix, '.', name), value);
  }
  return all;
}

void Module::convert(const TensorMap& function) {
  visit([&](Module& module) {
    for (auto* tensors : {&module.parameters_, &module.buffers_}) {
      for (auto& [name, value] : *tensors) {
        const auto converted = function(value);
        if (!converted.is_same(value))
          value = converted.detach().requires_grad_(value.requires_grad());
      }
    }
  });
}

ModulePtr make_module(std::function<at::Tensor(Module&, const at::Tensor&)> function) {
  return std::make_shared<FunctionModule>(std::move(function));
}

Tensors gradient_slots(const Tensors& parameters) {
  return transformed(parameters, [](const at::Tensor& parameter) { return parameter.grad(); });
}

Tensors defined_ones(Tensors tensors) {
  std::erase_if(tensors, std::not_fn(&at::Tensor::defined));
  return tensors;
}

Tensors gradients_of(const Tensors& parameters) { return defined_ones(gradient_slots(parameters)); }

Tensors snapshot(const Tensors& tensors) {
  const Unobserved unobserved;
  return transformed(tensors, [](const at::Tensor& tensor) { return tensor.detach().clone(); });
}

at::Tensor flattened(const Tensors& tensors) {
  return at::cat(
      transformed(tensors, [](const auto& tensor) { return tensor.detach().flatten(); }));
}

}  // namespace assay
