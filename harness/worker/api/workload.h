// A model in training, as a check sees it: whole, however it is spread over the ranks.
#pragma once

#include "harness/torch/training/trainer.h"

namespace assay {

/// Every rank makes every call, in the same order, since any may be a collective. The tensors are
/// the logical ones: a workload that shards them gathers them first.
class Workload {
 public:
  virtual ~Workload() = default;

  /// The first half of a step: forward and backward, until the gradients are reduced over the ranks
  /// and unscaled. Returns this rank's loss.
  virtual at::Tensor backward() = 0;
  /// The second half: clipping and the optimizer.
  virtual void update() = 0;
  at::Tensor step() {
    auto loss = backward();
    update();
    return loss;
  }

  virtual NamedTensors parameters() = 0;
  /// Lines up with the parameters. One that the loss does not depend on has an undefined tensor.
  virtual Tensors gradients() = 0;
  virtual OptimizerState optimizer_state() = 0;
  /// The norm of the gradients, if the workload tracks it.
  virtual at::Tensor gradient_norm() { return {}; }

  [[nodiscard]] virtual Precision precision() const = 0;
  /// The ranks that must see the same tensors, so that one reference serves them all; or null.
  virtual const Communicator* communicator() = 0;
};

/// A Trainer, on whose every rank the model is whole.
class TrainerWorkload : public Workload {
 public:
  explicit TrainerWorkload(Trainer given) : trainer(std::move(given)) {}

  at::Tensor backward() override { return trainer.backward(); }
  void update() override { trainer.update(); }
  NamedTensors parameters() override { return trainer.model().network->named_parameters(); }
  Tensors gradients() override { return gradient_slots(trainer.optimizer().parameters()); }
  OptimizerState optimizer_state() override { return trainer.optimizer().state(); }
  at::Tensor gradient_norm() override { return trainer.gradient_norm(); }
  [[nodiscard]] Precision precision() const override {
    return trainer.strategy().precision().precision();
  }
  const Communicator* communicator() override { return trainer.strategy().communicator(); }

  Trainer trainer;
};

}  // namespace assay
