// Whole runs: convergence, checkpoints and several optimizers.
#include <unistd.h>

#include "fixtures/axes/strategies.h"
#include "fixtures/checks/step_checks.h"
#include "harness/platform/environment.h"
#include "harness/worker/api/case.h"
#include "reports/base/temporary_folder.h"

namespace assay::training_suite {
namespace {

using Nonlinearity = at::Tensor (*)(const at::Tensor&);

/// Lightning's split of 1,024 samples, in batches of 10.
struct Splits {
  explicit Splits(const Samples& all)
      : fit{all.rows(0, 491), 10}, validate{all.rows(491, 328), 10}, test{all.rows(819, 205), 10} {}
  DataLoader fit, validate, test;
};

double accuracy(Trainer& trainer, Stage stage, const DataLoader& data) {
  return at::stack(trainer.evaluate(stage, data)).mean().item<double>();
}

// One epoch brings the validation accuracy over 0.7 and the test accuracy over 0.6, and every
// step's loss and update follow the reference. So do the gradients, where they have no kink.
void converges(Context& ctx, Precision precision, Nonlinearity nonlinearity) {
  auto problem = classification_problem(ctx.random(), 1024, nonlinearity);
  const Splits data(problem.samples);
  problem.samples = data.fit.samples;
  const auto strategy = make_strategy(ctx, StrategyKind::kSingle, precision);

  fit_checked(ctx, strategy, problem, data.fit.batch_size, {},
              {.gradients = nonlinearity == gelu, .loss = true});

  Trainer trainer(strategy, problem.model);
  const double validation = accuracy(trainer, Stage::kValidate, data.validate);
  const double test = accuracy(trainer, Stage::kTest, data.test);
  ctx.expect_that("validation accuracy", validation, testing::Gt(0.7));
  ctx.expect_that("test accuracy", test, testing::Gt(0.6));
}
ASSAY_CASE(training, converges)
    .over(precisions({Precision::k32True, Precision::k16Mixed, Precision::kBf16Mixed}),
          Axis<Nonlinearity>("activation", {{"relu", at::relu}, {"gelu", gelu}}))
    .sampled();

/// Fails the case, as the environment's fault, if the temporary folder cannot take the file.
bool pass_through_a_file(Context& ctx, Trainer& saved, Trainer& resumed) {
  auto parent = value_of(current_environment(), "TMPDIR");
  if (parent.empty()) parent = "/tmp";
  try {
    const TemporaryFolder folder(parent);
    const auto file = folder.path() / "checkpoint.pt";
    saved.save_checkpoint(file);
    resumed.load_checkpoint(file);
    return true;
  } catch (const std::system_error& error) {
    return ctx.expect(kNoTemporaryFolder, false,
                      fmt::format("cannot write in {}: {}; set TMPDIR to a folder that has room",
                                  parent, error.code().message()));
  }
}

// A reloaded checkpoint has the same test accuracy. A run that resumes from it ends exactly where
// an unbroken one does: weights, optimizer state, loss scale and counters.
void checkpoint_round_trip(Context& ctx, Precision precision, Form form) {
  auto problem = classification_problem(ctx.random(), 1024, at::relu);
  problem.model.optimizers.front().form = form;
  auto data = Splits(problem.samples);
  data.fit.shuffle_seed = 1;
  const auto trainer_for = [&](int64_t epochs, const Module& start) {
    auto model = problem.model;
    model.network = start.clone();
    // The scale grows in mid-epoch, so its counter matters too.
    const auto plugin =
        make_precision_plugin(precision, {.initial_scale = 32, .growth_interval = 3});
    return Trainer(make_strategy(ctx, StrategyKind::kSingle, plugin), model,
                   {.max_epochs = epochs, .limit_batches = {{Stage::kFit, 5}}});
  };
  auto unbroken = trainer_for(2, *problem.model.network);
  auto first_half = trainer_for(1, *problem.model.network);
  auto resumed = trainer_for(2, *classification_problem(ctx.random(), 1, at::relu).model.network);
  unbroken.fit(data.fit);
  first_half.fit(data.fit);

  if (!pass_through_a_file(ctx, first_half, resumed)) return;

  ctx.expect_equal("test accuracy", accuracy(resumed, Stage::kTest, data.test),
                   accuracy(first_half, Stage::kTest, data.test));
  resumed.fit(data.fit);
  ctx.expect_equal("steps", resumed.global_step(), 10);
  const auto expected = unbroken.state_dict();
  for (size_t i = 0; const auto& [name, tensor] : resumed.state_dict())
    ctx.expect_same(name, tensor, expected.at(i++).second);
}
ASSAY_CASE(training, checkpoint_round_trip)
    .over(precisions({Precision::k32True, Precision::k16Mixed, Precision::kBf16Mixed}),
          named_values<Form>("form"))
    .sampled();

struct EpochRecorder final : Callback {
  void on_epoch_end(Trainer& /*trainer*/, Stage /*stage*/,
                    const std::vector<Tensors>& outputs) override {
    for (const auto& list : outputs) lengths.push_back(list.size());
  }

  std::vector<size_t> lengths;
};

// Adam and SGD on the same layer each make the reference's update on every batch, and each has its
// own list of outputs.
void multiple_optimizers(Context& outer, StrategyKind kind) {
  on_every_rank(outer, kind, [&](Context& ctx) {
    auto problem = boring_problem(ctx.random(), int64_t{6} * ctx.world_size());
    problem.model.optimizers = {{.algorithm = Algorithm::kAdam, .lr = 0.01}, {.lr = 0.01}};
    EpochRecorder recorder;

    fit_checked(ctx, make_strategy(ctx, kind), problem, 2, {.callbacks = {&recorder}});

    ctx.expect_equal("outputs per optimizer", recorder.lengths, {3, 3});
  });
}
ASSAY_CASE(training, multiple_optimizers).over(all_strategies());

}  // namespace
}  // namespace assay::training_suite
