// A tree of layers with named parameters and buffers.
//
// torch::nn::Module cannot make a replica whose parameters lead back to the original's, which
// data parallelism needs, and its headers triple the compile time of every suite.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "harness/torch/training/tensor_file.h"

namespace assay {

class Module;
using ModulePtr = std::shared_ptr<Module>;
using Tensors = std::vector<at::Tensor>;

/// A layer reaches its tensors and children by name on every call, so that a replica can hold
/// others.
class Module {
 public:
  /// Sees a module's input and output, and returns the output to use.
  using Hook = std::function<at::Tensor(const at::Tensor& input, const at::Tensor& output)>;
  using TensorMap = std::function<at::Tensor(const at::Tensor&)>;
  using Children = std::vector<std::pair<std::string, ModulePtr>>;

  virtual ~Module() = default;

  at::Tensor operator()(const at::Tensor& input);

  void add_parameter(std::string name, const at::Tensor& value);
  void add_buffer(std::string name, at::Tensor value) {
    buffers_.emplace_back(std::move(name), std::move(value));
  }
  void add_child(std::string name, ModulePtr child) {
    children_.emplace_back(std::move(name), std::move(child));
  }

  /// Its own parameter or buffer; undefined if it has none of that name.
  [[nodiscard]] at::Tensor tensor(const std::string& name) const;
  [[nodiscard]] Module& child(const std::string& name) const;
  [[nodiscard]] Children& children() { return children_; }

  /// Of the whole tree, under dotted names, as PyTorch orders them.
  [[nodiscard]] NamedTensors named_parameters() const { return collect(&Module::parameters_); }
  [[nodiscard]] NamedTensors named_buffers() const { return collect(&Module::buffers_); }
  [[nodiscard]] Tensors parameters() const;
  [[nodiscard]] NamedTensors state_dict() const;

  /// Both give the parameters new identities, so optimizers are made afterwards.
  void to(at::Device device);
  void to(at::ScalarType dtype);

  void train(bool training);
  [[nodiscard]] bool is_training() const { return training_; }

  void set_hook(Hook hook) { hook_ = std::move(hook); }
  /// Calls `action` on this module and all below it.
  void visit(const std::function<void(Module&)>& action);

  /// A copy of the tree whose tensors are the given functions of this one's.
  [[nodiscard]] ModulePtr replicate(const TensorMap& parameter, const TensorMap& buffer) const;

  /// An independent copy.
  [[nodiscard]] ModulePtr clone() const;

 protected:
  virtual at::Tensor forward(const at::Tensor& input) = 0;
  /// A copy that shares tensors and children.
  [[nodiscard]] virtual ModulePtr shallow_copy() const = 0;

 private:
  [[nodiscard]] NamedTensors collect(NamedTensors Module::* kind) const;
  void convert(const TensorMap& function);

  NamedTensors parameters_;
  NamedTensors buffers_;
  Children children_;
  Hook hook_;
  bool training_ = true;
};

/// A module whose forward is `function`.
ModulePtr make_module(std::function<at::Tensor(Module& self, const at::Tensor& input)> function);

Tensors defined_ones(Tensors tensors);

/// The defined gradients of `parameters`.
Tensors gradients_of(const Tensors& parameters);

/// Each parameter's gradient, defined or not.
Tensors gradient_slots(const Tensors& parameters);

/// Copies that later steps do not change.
Tensors snapshot(const Tensors& tensors);

/// All elements, in one row.
at::Tensor flattened(const Tensors& tensors);

}  // namespace assay
