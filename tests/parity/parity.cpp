// assay's side of test_parity.py: `assay-parity fit|connect KEY=VALUE...`.
#include <fmt/ranges.h>

#include <iostream>

#include "fixtures/models/models.h"
#include "harness/torch/training/connector.h"

namespace assay {
namespace {

class Settings {
 public:
  explicit Settings(const std::vector<std::string>& words) {
    for (const auto& word : words)
      values_[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  }

  [[nodiscard]] bool has(const std::string& key) const { return values_.contains(key); }
  [[nodiscard]] std::string text(const std::string& key, const char* fallback = "auto") const {
    return value_of(values_, key, fallback);
  }
  [[nodiscard]] double number(const std::string& key, double fallback) const {
    return has(key) ? std::stod(text(key)) : fallback;
  }
  [[nodiscard]] int whole(const std::string& key, int fallback) const {
    return has(key) ? std::stoi(text(key)) : fallback;
  }

 private:
  Environment values_;
};

std::shared_ptr<Strategy> strategy_for(const Settings& settings) {
  Configuration configuration{.accelerator = settings.text("accelerator"),
                              .devices = settings.text("devices"),
                              .strategy = settings.text("strategy"),
                              .num_nodes = settings.whole("num_nodes", 1)};
  if (settings.has("precision")) configuration.precision = settings.text("precision");
  if (settings.has("init_scale")) {
    configuration.plugins = {make_precision_plugin(
        Precision::k16Mixed,
        {.initial_scale = settings.number("init_scale", 1), .growth_interval = 2})};
  }
  BackendInfo gpus{.name = "cuda", .available = settings.has("gpus")};
  for (int index = 0; index < settings.whole("gpus", 0); ++index) gpus.devices.push_back({index});
  return connect(configuration, {probe_backend("cpu", /*passive=*/false), gpus},
                 current_environment())
      .strategy;
}

OptimizerOptions optimizer_for(const Settings& s) {
  const auto algorithm = from_name<Algorithm>(s.text("algorithm", "sgd")).value_or(Algorithm::kSgd);
  return {algorithm,
          from_name<Form>(s.text("form", "single")).value_or(Form::kSingleTensor),
          s.number("lr", 0.05),
          s.number("weight_decay", 0),
          s.has("maximize"),
          s.number("beta1", 0.9),
          s.number("beta2", 0.999),
          s.number("eps", 1e-8),
          s.has("amsgrad"),
          s.number("momentum", 0),
          s.number("dampening", 0),
          s.has("nesterov"),
          s.number("lr_decay", 0),
          s.number("initial_accumulator_value", 0)};
}

void fit(const Settings& settings) {
  const auto given = load_tensor_file(settings.text("input"));
  Random unused(0, "");
  const auto loss = [](Stage /*stage*/, const at::Tensor& output, const at::Tensor& targets) {
    return at::mse_loss(output, targets);
  };
  const Model model{
      sequential({linear(unused, 8, 24), activation(at::tanh), linear(unused, 24, 3)}),
      loss,
      {optimizer_for(settings)}};
  load_tensors(model.network->state_dict(), given);
  TrainerOptions options{.max_epochs = 2,
                         .accumulate_grad_batches = settings.whole("accumulate", 1)};
  if (settings.has("clip_norm")) options.clipping = {.max_norm = settings.number("clip_norm", 0)};
  if (settings.has("clip_value"))
    options.clipping = {.max_value = settings.number("clip_value", 0)};
  DataLoader data{{given.at("inputs"), given.at("targets")}, 4};
  if (settings.has("shuffle")) data.shuffle_seed = 0;

  Trainer trainer(strategy_for(settings), model, options);
  trainer.fit(data);
  trainer.save_checkpoint(settings.text("output"));
}

void print_choices(const Settings& settings) {
  const auto strategy = strategy_for(settings);
  const auto& parts = strategy->parts;
  fmt::print("{} {} {} {} {}\n", parts.accelerator, fmt::join(parts.devices, ","), strategy->name(),
             name_of(parts.precision->precision()), name_of(parts.cluster->launch.launcher));
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) {
  try {
    const assay::Settings settings({argv + 1, argv + argc});
    settings.has("fit") ? assay::fit(settings) : assay::print_choices(settings);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
