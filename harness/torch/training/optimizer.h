// Adam, AdamW, SGD and Adagrad, on the ATen operators that PyTorch's own optimizers call.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "harness/torch/training/module.h"
#include "reports/base/names.h"

namespace assay {

enum class Algorithm : uint8_t { kAdam, kAdamW, kSgd, kAdagrad };
constexpr auto spellings(Algorithm /*tag*/) { return spelled("adam", "adamw", "sgd", "adagrad"); }

enum class Form : uint8_t { kSingleTensor, kForeach, kFused };
constexpr auto spellings(Form /*tag*/) { return spelled("single", "foreach", "fused"); }

/// Each algorithm reads the options that PyTorch's has.
struct OptimizerOptions {
  Algorithm algorithm = Algorithm::kSgd;
  Form form = Form::kSingleTensor;
  double lr = 1e-3;
  double weight_decay = 0;
  bool maximize = false;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  bool amsgrad = false;
  double momentum = 0;
  double dampening = 0;
  bool nesterov = false;
  double lr_decay = 0;
  double initial_accumulator = 0;

  /// The names of the state tensors that have the parameter's shape.
  [[nodiscard]] std::vector<std::string> moments() const;
};

/// What a gradient scaler hands to a fused step.
struct LossScale {
  std::optional<at::Tensor> scale;      ///< The gradients are still multiplied by it.
  std::optional<at::Tensor> found_inf;  ///< If it is 1, nothing changes.
};

/// Whole parameters, with what an optimizer keeps for each: its moments, and `step`.
struct OptimizerState {
  OptimizerOptions options;
  Tensors parameters;
  std::vector<StateDict> states;
};

class Optimizer {
 public:
  /// Throws for options that PyTorch refuses.
  Optimizer(Tensors parameters, const OptimizerOptions& options);

  [[nodiscard]] const Tensors& parameters() const { return parameters_; }
  [[nodiscard]] const OptimizerOptions& options() const { return options_; }

  /// One parameter's moments, and `step`, the count of its updates.
  [[nodiscard]] StateDict& state(size_t parameter) { return states_.at(parameter); }

  [[nodiscard]] OptimizerState state() const { return {options_, parameters_, states_}; }

  /// Updates the parameters that have a gradient. Only the fused form takes a loss scale.
  void step(const LossScale& scaling = {});

  void zero_grad() const;

  [[nodiscard]] NamedTensors state_dict() const;

 private:
  Tensors parameters_;
  OptimizerOptions options_;
  std::vector<StateDict> states_;
};

/// Parameters of one device and dtype, with their gradients and state in the same order.
struct UpdateGroup {
  Tensors parameters;
  Tensors gradients;
  std::map<std::string, Tensors> state;
  bool first_step = false;  ///< SGD's momentum starts as the first gradient.
};

/// The arithmetic of one step.
void update(const OptimizerOptions& options, UpdateGroup& group, const LossScale& scaling);

}  // namespace assay
