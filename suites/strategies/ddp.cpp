// DDP on the real c10d::Reducer.
#include <algorithm>

#include "fixtures/axes/strategies.h"
#include "fixtures/checks/step_checks.h"
#include "harness/worker/api/case.h"

namespace assay::strategies_suite {
namespace {

void add_unused_parameter(const Problem& problem) {
  problem.model.network->add_parameter("unused", at::ones({3}));
}

Axis<DdpOptions> reducer_options() {
  return {"option",
          {{"default", {}},
           {"bucket_cap_mb", {.bucket_cap_mb = 0.001}},
           {"gradient_as_bucket_view", {.gradient_as_bucket_view = true}},
           {"static_graph", {.static_graph = true}},
           {"find_unused_parameters", {.find_unused_parameters = true}},
           {"all", {0.001, true, true, true}}}};
}

// Each option takes effect in the reducer, and the gradients stay right. Without static_graph or
// find_unused_parameters, the unused parameter would be an error.
void ddp_options(Context& ctx, const DdpOptions& options, StrategyKind kind, int accumulation) {
  constexpr int64_t kSteps = 3;
  constexpr int64_t kBatch = 4;
  const auto problem = mlp_problem(ctx.random(), kSteps * accumulation * ctx.world_size() * kBatch);
  if (options.static_graph || options.find_unused_parameters) add_unused_parameter(problem);
  const auto strategy = make_strategy(ctx, kind, Precision::k32True, options);

  fit_checked(ctx, strategy, problem, kBatch, {.accumulate_grad_batches = accumulation});

  const auto buckets = dynamic_cast<const Ddp&>(*strategy).gradient_sync().buckets();
  ctx.expect_equal("several buckets", buckets.size() > 1, options.bucket_cap_mb.has_value());
  for (const auto& gradient : gradients_of(problem.model.network->parameters())) {
    const bool in_bucket = std::ranges::any_of(
        buckets, [&](const at::Tensor& bucket) { return gradient.is_alias_of(bucket); });
    ctx.expect_equal("gradient is a view of a bucket", in_bucket, options.gradient_as_bucket_view);
  }
}
ASSAY_CASE(strategies, ddp_options)
    .over(reducer_options(), strategies({StrategyKind::kDdp, StrategyKind::kDdp2}),
          numbers("accumulation", {1, 2}))
    .sampled(3);

// Training with a rank on every device, which in a job is every device of every host.
void ddp_on_all_devices(Context& ctx, Precision precision) {
  constexpr int64_t kSteps = 2;
  constexpr int64_t kBatch = 2;
  const auto problem = mlp_problem(ctx.random(), kSteps * ctx.world_size() * kBatch);
  fit_checked(ctx, make_strategy(ctx, StrategyKind::kDdp, precision), problem, kBatch);
}
ASSAY_CASE(strategies, ddp_on_all_devices)
    .over(precisions({Precision::k32True, Precision::kBf16Mixed}))
    .run_if({.rank_per_device = true, .collective = "any"});

// With neither option, the reducer notices that a parameter got no gradient.
void ddp_refuses_unused_parameters(Context& ctx) {
  const auto problem = mlp_problem(ctx.random(), 8);
  add_unused_parameter(problem);
  Trainer trainer(make_strategy(ctx, StrategyKind::kDdp), problem.model);

  ctx.expect_error(
      "second step", [&] { trainer.fit({problem.samples, 2}); },
      "Expected to have finished reduction");
}
ASSAY_CASE(strategies, ddp_refuses_unused_parameters).run_if(placement(StrategyKind::kDdp));

// A backward without sync leaves each rank its own gradient. The next one averages the sums.
void ddp_no_sync(Context& outer, StrategyKind kind) {
  on_every_rank(outer, kind, [&](Context& ctx) {
    const auto strategy = make_strategy(ctx, kind);
    strategy->setup(linear(Array({1, 3}, 1)));
    const auto weight = strategy->module()->tensor("weight");
    const auto rows = at::full({2, 3}, ctx.rank() + 1.0);

    strategy->forward(rows, /*sync=*/false).sum().backward();
    ctx.expect_close("local gradient", weight.grad(), Expected({1, 3}, 2 * (ctx.rank() + 1)));

    strategy->forward(rows * 10, /*sync=*/true).sum().backward();
    ctx.expect_close("averaged gradient", weight.grad(), Expected({1, 3}, (22 + 44) / 2.0));
  });
}
ASSAY_CASE(strategies, ddp_no_sync).over(distributed_strategies());

// Every rank starts from rank 0's parameters, and gets its buffers again before each forward.
void ddp_buffers(Context& outer, StrategyKind kind) {
  on_every_rank(outer, kind, [&](Context& ctx) {
    const auto network = linear(Array({1, 3}, ctx.rank() + 1));
    network->add_buffer("count", at::full({2}, ctx.rank() + 5, at::kLong));
    const auto strategy = make_strategy(ctx, kind);

    strategy->setup(network);
    ctx.expect_close("parameter", network->tensor("weight"), Expected({1, 3}, 1));
    ctx.expect_close("buffer", network->tensor("count"), Expected({2}, 5));

    for (const int step : {1, 2}) {
      network->tensor("count").add_(ctx.rank() + 1);
      (*strategy)(at::ones({2, 3})).sum().backward();
      ctx.expect_close("buffer after a forward", network->tensor("count"), Expected({2}, 5 + step));
    }
  });
}
ASSAY_CASE(strategies, ddp_buffers).over(distributed_strategies());

const Requirements kForksTwoRanks{.min_devices = 2, .collective = "any", .own_process = true};

/// A linear model whose loss is its mean output, on the rows 1 to 4, under a trainer that spawns.
void with_spawning_trainer(Context& ctx,
                           const std::function<void(Trainer&, const DataLoader&)>& body) {
  const auto devices = ctx.group_indices();
  if (devices.front() == devices.back())
    return Context::skip("Requires: a device for each rank that a trainer spawns");
  const auto spawning = std::make_shared<DdpSpawn>(StrategyParts{.devices = devices});
  spawning->on_spawn = [&](int device) { ctx.backend().claim(ctx.backend_info(), device); };
  const auto strategy = connect({.strategy = spawning}, accelerators(ctx), {}).strategy;
  const auto mean = [](Stage /*stage*/, const at::Tensor& output, const at::Tensor& /*targets*/) {
    return output.mean();
  };
  const Model model{linear(Array({1, 2}, 16)), mean, {{.lr = 1}}};
  Trainer trainer(strategy, model);
  body(trainer, {{at::arange(1, 5, at::kFloat).unsqueeze(1).repeat({1, 2}), at::zeros({4})}, 1});
}

// A trainer that starts its own ranks gets their weights back. Each step lowers the weights by the
// mean of both ranks' rows.
void ddp_spawn_returns_weights(Context& ctx) {
  with_spawning_trainer(ctx, [&](Trainer& trainer, const DataLoader& data) {
    trainer.fit(data);

    ctx.expect_close("weight", trainer.model().network->tensor("weight"),
                     Expected({1, 2}, 16 - 1.5 - 3.5));
    ctx.expect_equal("steps", trainer.global_step(), 2);
  });
}
ASSAY_CASE(strategies, ddp_spawn_returns_weights).run_if(kForksTwoRanks);

// After it has trained, it can start ranks again, and gets rank 0's outputs back. On a GPU, two
// starts in a row are more than the smoke level has time for.
void ddp_spawn_returns_outputs(Context& ctx) {
  with_spawning_trainer(ctx, [&](Trainer& trainer, const DataLoader& data) {
    trainer.fit(data);
    const auto outputs = trainer.evaluate(Stage::kPredict, data);

    ctx.expect_same("outputs of rank 0", at::stack(outputs), at::tensor({22.0F, 66.0F}));
  });
}
ASSAY_CASE(strategies, ddp_spawn_returns_outputs).run_if(kForksTwoRanks).from(Level::kStandard);

}  // namespace
}  // namespace assay::strategies_suite
