// The training loop, in Lightning's order of events.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "harness/torch/training/strategy.h"

namespace assay {

enum class Stage : uint8_t { kFit, kValidate, kTest, kPredict };
constexpr auto spellings(Stage /*tag*/) { return spelled("fit", "validate", "test", "predict"); }

/// Rows of inputs and their targets.
struct Samples {
  at::Tensor inputs;
  at::Tensor targets;

  [[nodiscard]] int64_t size() const { return inputs.size(0); }
  [[nodiscard]] Samples rows(int64_t first, int64_t count) const {
    return {inputs.narrow(0, first, count), targets.narrow(0, first, count)};
  }
};

/// Data on the host. Each rank gets batches of this size from its share.
struct DataLoader {
  Samples samples;
  int64_t batch_size = 1;
  std::optional<uint64_t> shuffle_seed;
};

/// What a LightningModule holds.
struct Model {
  ModulePtr network;
  /// The stage's output, from the network's. In `fit` it is the loss.
  std::function<at::Tensor(Stage stage, const at::Tensor& output, const at::Tensor& targets)> step;
  /// Each is made for all parameters, and gets a forward and a backward of its own per batch.
  std::vector<OptimizerOptions> optimizers;
};

class Trainer;

class Callback {
 public:
  virtual ~Callback() = default;

  virtual void on_batch_end(Trainer& /*trainer*/, Stage /*stage*/, const at::Tensor& /*output*/) {}
  /// One list of outputs per optimizer in `fit`, and one list otherwise.
  virtual void on_epoch_end(Trainer& /*trainer*/, Stage /*stage*/,
                            const std::vector<Tensors>& /*outputs*/) {}
};

struct TrainerOptions {
  int64_t max_epochs = 1;
  int64_t accumulate_grad_batches = 1;
  std::map<Stage, int64_t> limit_batches;
  bool fast_dev_run = false;              ///< One batch of each stage, and one epoch.
  std::optional<double> track_grad_norm;  ///< The type of the norm.
  std::optional<Clipping> clipping;
  bool sync_batchnorm = false;
  /// They run in the ranks, so under ddp_spawn what they record stays there.
  std::vector<Callback*> callbacks;
};

class Trainer {
 public:
  Trainer(std::shared_ptr<Strategy> strategy, Model model, TrainerOptions options = {});

  /// Trains until `max_epochs` epochs are done in all, validating after each. `take_step` must call
  /// backward() and then update(), as the default does.
  void fit(const DataLoader& data, const std::optional<DataLoader>& validation = std::nullopt,
           const std::function<void()>& take_step = nullptr);

  // The parts of fit(), for a caller that paces the steps itself.
  void begin_epoch(std::vector<Samples> batches);
  /// Runs batches until an optimizer is due, and returns the last loss. The gradients are then
  /// unscaled, unless the optimizer is fused and no norm is tracked.
  at::Tensor backward();
  /// Clips, and steps that optimizer.
  void update();
  /// The one that is due, or was last.
  [[nodiscard]] Optimizer& optimizer() { return optimizers_.at(due_); }

  /// Validates, tests or predicts, and returns each batch's output on this rank.
  Tensors evaluate(Stage stage, const DataLoader& data);

  /// Weights, buffers, the optimizers' and the scaler's state, and the counters. Rank 0 writes.
  void save_checkpoint(const std::filesystem::path& path) const;
  void load_checkpoint(const std::filesystem::path& path);
  void restore(const StateDict& state);

  [[nodiscard]] Strategy& strategy() const { return *strategy_; }
  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] NamedTensors state_dict() const;
  [[nodiscard]] int64_t global_step() const { return global_step_; }
  /// The norm of the unscaled gradients before the latest step.
  [[nodiscard]] const at::Tensor& gradient_norm() const { return gradient_norm_; }

 private:
  /// Runs `work` on the strategy's ranks, and brings its outputs and the state back from rank 0.
  Tensors on_ranks(const std::function<Tensors()>& work);
  void set_up();
  void make_optimizers();
  [[nodiscard]] std::vector<Samples> batches(Stage stage, const DataLoader& data) const;
  at::Tensor run_step(Stage stage, const Samples& batch, bool sync);
  void end_turn();
  Tensors evaluate_here(Stage stage, const DataLoader& data);

  std::shared_ptr<Strategy> strategy_;
  Model model_;
  TrainerOptions options_;
  std::vector<Optimizer> optimizers_;
  std::vector<Samples> batches_;
  std::vector<Tensors> losses_;  ///< Of this epoch, by optimizer.
  size_t turn_ = 0;              ///< In this epoch. Each optimizer has one turn at each batch.
  size_t due_ = 0;
  int64_t epoch_ = 0;
  int64_t global_step_ = 0;
  at::Tensor gradient_norm_;
};

}  // namespace assay
