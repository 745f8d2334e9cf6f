#include "harness/torch/training/trainer.h"

#include <fmt/format.h>

#include "harness/torch/training/batch_norm.h"
#include "harness/torch/training/sampler.h"

namespace assay {
namespace {

void add_prefixed(NamedTensors& all, const std::string& prefix, const NamedTensors& part) {
  for (const auto& [name, tensor] : part) all.emplace_back(prefix + name, tensor);
}

std::string optimizer_prefix(size_t index) { return fmt::format("optimizer{}.", index); }

std::string output_key(size_t index) { return fmt::format("output.{}", index); }

}  // namespace

Trainer::Trainer(std::shared_ptr<Strategy> strategy, Model model, TrainerOptions options)
    : strategy_(std::move(strategy)), model_(std::move(model)), options_(std::move(options)) {
  TORCH_CHECK(options_.accumulate_grad_batches >= 1, "accumulate_grad_batches must be at least 1");
  // An overflow is the scaler's to handle, by skipping the step.
  if (options_.clipping) options_.clipping->error_if_nonfinite = false;
  if (strategy_->needs_launch()) {
    // This process must stay off the devices, or its forks could not use them.
    strategy_->precision().convert_module(*model_.network);
    make_optimizers();
  } else {
    set_up();
  }
}

void Trainer::fit(const DataLoader& data, const std::optional<DataLoader>& validation,
                  const std::function<void()>& take_step) {
  TORCH_CHECK(!optimizers_.empty(), "fit needs an optimizer");
  on_ranks([&] {
    while (epoch_ < (options_.fast_dev_run ? 1 : options_.max_epochs)) {
      begin_epoch(batches(Stage::kFit, data));
      while (turn_ < batches_.size() * optimizers_.size()) {
        if (take_step) {
          take_step();
        } else {
          backward();
          update();
        }
      }
      for (auto* callback : options_.callbacks) callback->on_epoch_end(*this, Stage::kFit, losses_);
      if (validation) evaluate_here(Stage::kValidate, *validation);
      ++epoch_;
    }
    return Tensors();
  });
}

Tensors Trainer::evaluate(Stage stage, const DataLoader& data) {
  TORCH_CHECK(stage != Stage::kFit, "evaluate takes validate, test or predict");
  return on_ranks([&] { return evaluate_here(stage, data); });
}

void Trainer::save_checkpoint(const std::filesystem::path& path) const {
  if (strategy_->is_global_zero()) save_tensor_file(path, state_dict());
}

void Trainer::load_checkpoint(const std::filesystem::path& path) {
  restore(load_tensor_file(path));
}

NamedTensors Trainer::state_dict() const {
  NamedTensors state = {{"epoch", at::full({}, epoch_, at::kLong)},
                        {"global_step", at::full({}, global_step_, at::kLong)}};
  add_prefixed(state, "model.", model_.network->state_dict());
  add_prefixed(state, "precision.", strategy_->precision().state_dict());
  for (size_t i = 0; i < optimizers_.size(); ++i)
    add_prefixed(state, optimizer_prefix(i), optimizers_[i].state_dict());
  return state;
}

Tensors Trainer::on_ranks(const std::function<Tensors()>& work) {
  if (!strategy_->needs_launch()) return work();
  const auto before = pickle_tensors(state_dict());
  const auto after = unpickle_tensors(strategy_->launch([&] {
    set_up();
    restore(unpickle_tensors(before));
    const auto outputs = work();
    auto state = state_dict();
    for (size_t i = 0; i < outputs.size(); ++i) state.emplace_back(output_key(i), outputs[i]);
    return pickle_tensors(state);
  }));
  restore(after);
  Tensors outputs;
  while (after.contains(output_key(outputs.size())))
    outputs.push_back(after.at(output_key(outputs.size())));
  return outputs;
}

void Trainer::set_up() {
  if (options_.sync_batchnorm) {
    TORCH_CHECK(strategy_->own_devices().size() == 1,
                "sync_batchnorm needs one device per process, which ", strategy_->name(),
                " does not have");
    if (const auto* communicator = strategy_->communicator())
      model_.network = convert_sync_batchnorm(model_.network, *communicator);
  }
  strategy_->setup(model_.network);
  make_optimizers();
}

void Trainer::make_optimizers() {
  optimizers_.clear();
  for (const auto& options : model_.optimizers)
    optimizers_.emplace_back(model_.network->parameters(), options);
}

void Trainer::restore(const StateDict& state) {
  load_tensors(state_dict(), state);
  epoch_ = state.at("epoch").item<int64_t>();
  global_step_ = state.at("global_step").item<int64_t>();
}

std::vector<Samples> Trainer::batches(Stage stage, const DataLoader& data) const {
  TORCH_CHECK(data.batch_size >= 1, "the batch size must be at least 1");
  const DistributedSampler sampler{strategy_->global_rank(), strategy_->world_size(),
                                   data.shuffle_seed};
  const auto indices = at::tensor(sampler.indices(data.samples.size(), epoch_), at::kLong);
  const Samples share{data.samples.inputs.index_select(0, indices),
                      data.samples.targets.index_select(0, indices)};
  auto limit =
      options_.limit_batches.contains(stage) ? options_.limit_batches.at(stage) : share.size();
  if (options_.fast_dev_run) limit = 1;
  std::vector<Samples> all;
  for (int64_t first = 0; first < share.size() && std::ssize(all) < limit;
       first += data.batch_size) {
    all.push_back(share.rows(first, std::min(data.batch_size, share.size() - first)));
  }
  return all;
}

at::Tensor Trainer::run_step(Stage stage, const Samples& batch, bool sync) {
  const auto output = strategy_->forward(batch.inputs, sync);
  const auto& targets = batch.targets;
  return model_.step(
      stage, output,
      targets.to(output.device(),
                 targets.is_floating_point() ? output.scalar_type() : targets.scalar_type()));
}

void Trainer::begin_epoch(std::vector<Samples> batches) {
  model_.network->train(true);
  batches_ = std::move(batches);
  losses_.assign(optimizers_.size(), {});
  turn_ = 0;
}

at::Tensor Trainer::backward() {
  auto& precision = strategy_->precision();
  const auto window = static_cast<size_t>(options_.accumulate_grad_batches);
  for (;; end_turn()) {
    const size_t batch = turn_ / optimizers_.size();
    due_ = turn_ % optimizers_.size();
    const bool closes_window = (batch + 1) % window == 0 || batch + 1 == batches_.size();
    const auto loss = run_step(Stage::kFit, batches_.at(batch), closes_window);
    if (batch % window == 0) optimizer().zero_grad();
    precision.backward(loss / options_.accumulate_grad_batches);
    strategy_->backend().mark_step();
    losses_[due_].push_back(loss.detach());
    if (closes_window) break;
  }
  if (optimizer().options().form != Form::kFused || options_.track_grad_norm)
    precision.unscale(optimizer());
  if (options_.track_grad_norm)
    gradient_norm_ =
        total_norm(gradients_of(optimizer().parameters()), *options_.track_grad_norm, false);
  return losses_[due_].back();
}

void Trainer::update() {
  if (options_.clipping) strategy_->precision().clip_gradients(optimizer(), *options_.clipping);
  strategy_->precision().step(optimizer());
  strategy_->backend().mark_step();
  ++global_step_;
  end_turn();
}

void Trainer::end_turn() {
  if (++turn_ % optimizers_.size() != 0) return;
  for (auto* callback : options_.callbacks)
    callback->on_batch_end(*this, Stage::kFit, losses_.back().back());
}

Tensors Trainer::evaluate_here(Stage stage, const DataLoader& data) {
  const at::NoGradGuard no_grad;
  model_.network->train(false);
  Tensors outputs;
  for (const auto& batch : batches(stage, data)) {
    outputs.push_back(run_step(stage, batch, true));
    strategy_->backend().mark_step();
    for (auto* callback : options_.callbacks) callback->on_batch_end(*this, stage, outputs.back());
  }
  for (auto* callback : options_.callbacks) callback->on_epoch_end(*this, stage, {outputs});
  return outputs;
}

}  // namespace assay
