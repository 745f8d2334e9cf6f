// What holds under every strategy.
#include "fixtures/axes/strategies.h"
#include "fixtures/checks/step_checks.h"
#include "harness/torch/training/batch_norm.h"
#include "harness/worker/api/case.h"

namespace assay::strategies_suite {
namespace {

// Parameters and buffers move to the root device, with their values.
void module_to_device(Context& outer, StrategyKind kind) {
  on_every_rank(outer, kind, [&](Context& ctx) {
    const auto network = sequential({linear(ctx.random(), 5, 3), std::make_shared<BatchNorm>(3)});
    const auto on_host = network->clone()->state_dict();

    make_strategy(ctx, kind)->module_to_device(*network);

    const auto moved = network->state_dict();
    for (size_t i = 0; i < moved.size(); ++i) {
      ctx.expect_equal("device of " + moved[i].first, moved[i].second.device(), ctx.device());
      ctx.expect_same(moved[i].first, moved[i].second, on_host.at(i).second);
    }
  });
}
ASSAY_CASE(strategies, module_to_device).over(all_strategies());

// The keys have no wrapper's prefix, before the strategy takes the module and after it has run.
void state_dict_keys(Context& outer, StrategyKind kind) {
  on_every_rank(outer, kind, [&](Context& ctx) {
    const auto keys = [](const NamedTensors& state) {
      std::vector<std::string> names;
      for (const auto& [name, tensor] : state) names.push_back(name);
      return names;
    };
    const std::vector<std::string> expected = {"0.weight", "0.bias"};
    const auto problem = boring_problem(ctx.random(), 4);
    ctx.expect_equal("keys of the module", keys(problem.model.network->state_dict()), expected);

    const auto strategy = make_strategy(ctx, kind);
    strategy->setup(problem.model.network);
    (*strategy)(problem.samples.inputs).sum().backward();

    ctx.expect_equal("keys under the strategy", keys(strategy->state_dict()), expected);
  });
}
ASSAY_CASE(strategies, state_dict_keys).over(all_strategies()).configuration_only();

// At every step, the ranks' gradients are those of one device on the whole batch and those of the
// float64 reference, the update is right, and the ranks' weights are bit-identical.
void follows_single_device(Context& outer, StrategyKind kind, Precision precision, int accumulation,
                           MakeProblem make, int /*width*/) {
  constexpr int64_t kSteps = 2;
  // Under dp and ddp2, this does not divide evenly among the devices.
  constexpr int64_t kBatch = 5;
  on_every_rank(outer, kind, [&](Context& ctx) {
    const auto problem = make(ctx.random(), kSteps * accumulation * ctx.world_size() * kBatch);
    fit_checked(ctx, make_strategy(ctx, kind, precision), problem, kBatch,
                {.accumulate_grad_batches = accumulation}, {.single_device = true});
  });
}
ASSAY_CASE(strategies, follows_single_device)
    .over(all_strategies(), all_precisions(), numbers("accumulation", {1, 2}), models(),
          numbers("width", {2, 3}))
    .where([](StrategyKind kind, Precision, int, MakeProblem, int width) {
      return kind != StrategyKind::kSingle || width == 2;
    })
    .run_with([](StrategyKind kind, Precision, int, MakeProblem, int width) {
      return placement(kind, width);
    })
    .sampled(5);

}  // namespace
}  // namespace assay::strategies_suite
