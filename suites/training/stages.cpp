// The trainer's four stages.
#include <map>

#include "fixtures/axes/strategies.h"
#include "fixtures/checks/step_checks.h"
#include "harness/worker/api/case.h"

namespace assay::training_suite {
namespace {

constexpr std::array kEvaluations = {Stage::kValidate, Stage::kTest, Stage::kPredict};
constexpr int64_t kBatch = 2;

/// Runs one fast batch of each evaluation stage, and checks its output and that it changes nothing.
void expect_evaluations(Context& ctx, Trainer& trainer, const Problem& problem) {
  const auto weights = flattened(problem.model.network->parameters());
  const auto& strategy = trainer.strategy();
  const auto rank_rows = [&](const at::Tensor& all) {
    return all.slice(0, ctx.rank(), kBatch * ctx.world_size(), ctx.world_size());
  };
  const Samples mine{rank_rows(problem.samples.inputs), rank_rows(problem.samples.targets)};
  const auto loss = scalar(
      reference::backward(problem, mine, strategy.precision().precision(), ctx.random()).loss);

  for (const auto stage : kEvaluations) {
    const auto part = ctx.during(std::string(name_of(stage)));
    const auto outputs = trainer.evaluate(stage, {problem.samples, kBatch});
    ctx.expect_equal("batches", outputs.size(), 1);
    const auto& output = outputs.at(0);
    ctx.expect("no graph", !output.requires_grad(), "the output requires a gradient");
    ctx.expect_close(
        "loss", stage == Stage::kPredict ? at::mse_loss(output, at::ones_like(output)) : output,
        loss);
    ctx.expect_same("weights", flattened(problem.model.network->parameters()), weights);
  }
}

// With fast_dev_run in fp16, fit takes one right step, and validate, test and predict each give
// one right batch. Only fit changes the weights.
void all_stages(Context& outer, StrategyKind kind) {
  on_every_rank(outer, kind, [&](Context& ctx) {
    const auto problem = boring_problem(ctx.random(), 64);

    auto trainer = fit_checked(ctx, make_strategy(ctx, kind, Precision::k16Mixed), problem, kBatch,
                               {.fast_dev_run = true}, {}, DataLoader{problem.samples, kBatch});

    expect_evaluations(ctx, trainer, problem);
  });
}
ASSAY_CASE(training, all_stages).over(all_strategies()).run_if({.fp16 = true, .amp = true});

// validate, test and predict need no fit before them, and no optimizer.
void inference_only(Context& outer, StrategyKind kind) {
  on_every_rank(outer, kind, [&](Context& ctx) {
    auto problem = boring_problem(ctx.random(), 64);
    problem.model.optimizers.clear();
    Trainer trainer(make_strategy(ctx, kind), problem.model, {.fast_dev_run = true});

    expect_evaluations(ctx, trainer, problem);
  });
}
ASSAY_CASE(training, inference_only).over(all_strategies());

struct OutputRecorder final : Callback {
  void on_batch_end(Trainer& /*trainer*/, Stage stage, const at::Tensor& output) override {
    outputs[stage].push_back(output.item<double>());
  }

  std::map<Stage, std::vector<double>> outputs;
};

// Callbacks receive each stage's own output, 1, 2, 3 and 4, for as many batches as the limits
// allow.
void stage_outputs(Context& ctx) {
  auto problem = boring_problem(ctx.random(), 64);
  problem.model.step = [](Stage stage, const at::Tensor& output, const at::Tensor& /*targets*/) {
    return (output.sum() * 0) + (static_cast<int>(stage) + 1);
  };
  OutputRecorder recorder;
  Trainer trainer(make_strategy(ctx, StrategyKind::kSingle), problem.model,
                  {.limit_batches = {{Stage::kFit, 2},
                                     {Stage::kValidate, 3},
                                     {Stage::kTest, 1},
                                     {Stage::kPredict, 2}},
                   .callbacks = {&recorder}});
  const DataLoader data{problem.samples};

  trainer.fit(data, data);
  trainer.evaluate(Stage::kTest, data);
  trainer.evaluate(Stage::kPredict, data);

  ctx.expect_equal("fit", recorder.outputs[Stage::kFit], {1, 1});
  ctx.expect_equal("validate", recorder.outputs[Stage::kValidate], {2, 2, 2});
  ctx.expect_equal("test", recorder.outputs[Stage::kTest], {3});
  ctx.expect_equal("predict", recorder.outputs[Stage::kPredict], {4, 4});
}
ASSAY_CASE(training, stage_outputs);

}  // namespace
}  // namespace assay::training_suite
