// dp: several devices in one process.
#include <map>
#include <mutex>
#include <thread>

#include "fixtures/axes/strategies.h"
#include "fixtures/checks/step_checks.h"
#include "harness/worker/api/case.h"

namespace assay::strategies_suite {
namespace {

std::shared_ptr<Strategy> dp_in_order(Context& ctx, const std::vector<size_t>& order) {
  auto strategy = make_strategy(ctx, StrategyKind::kDp);
  for (size_t i = 0; i < order.size(); ++i) strategy->parts.devices[i] = ctx.indices().at(order[i]);
  return strategy;
}

// The root of devices 2, 0, 1 is 2. The outputs and the gradients land there.
void dp_root_device(Context& ctx) {
  const auto strategy = dp_in_order(ctx, {2, 0, 1});
  const auto root = ctx.devices()[2];
  strategy->setup(linear(Array({2, 4}, 1)));

  const auto output = (*strategy)(at::ones({6, 4}));
  output.sum().backward();

  const auto gradient = strategy->module()->tensor("weight").grad();
  ctx.expect_equal("root", strategy->root_device(), root);
  ctx.expect_equal("device of the output", output.device(), root);
  ctx.expect_equal("device of the gradient", gradient.device(), root);
  ctx.expect_close("output", output, Expected({6, 2}, 4));
  ctx.expect_close("gradient", gradient, Expected({2, 4}, 6));
}
ASSAY_CASE(strategies, dp_root_device).run_if(placement(StrategyKind::kDp, 3));

// However many devices it has, dp is one rank.
void dp_ranks(Context& ctx) {
  const auto strategy = make_strategy(ctx, StrategyKind::kDp);
  ctx.expect_equal("world size", strategy->world_size(), 1);
  ctx.expect_equal("global rank", strategy->global_rank(), 0);
  ctx.expect_equal("local rank", strategy->local_rank(), 0);
  ctx.expect("global zero", strategy->is_global_zero());
}
ASSAY_CASE(strategies, dp_ranks).run_if(placement(StrategyKind::kDp)).configuration_only();

// Devices 0, 2, 1 keep that order: each chunk runs on its device, in a thread of its own, and the
// outputs come back in the order of the rows.
void dp_device_order(Context& ctx) {
  const std::vector<size_t> order = {0, 2, 1};
  const auto strategy = dp_in_order(ctx, order);
  std::mutex mutex;
  std::map<int, at::Device> chunk_devices;
  int chunks_on_this_thread = 0;
  const auto network = linear(Array({1, 1}, 2));
  network->set_hook(
      [&, caller = std::this_thread::get_id()](const at::Tensor& input, const at::Tensor& output) {
        const std::scoped_lock lock(mutex);
        chunk_devices.emplace(input.item<int>(), output.device());
        chunks_on_this_thread += std::this_thread::get_id() == caller ? 1 : 0;
        return output;
      });
  strategy->setup(network);

  const auto output = (*strategy)(at::arange(3, at::kFloat).unsqueeze(1));

  for (size_t chunk = 0; chunk < order.size(); ++chunk) {
    ctx.expect_equal("device of a chunk", chunk_devices.at(static_cast<int>(chunk)),
                     ctx.devices()[order[chunk]]);
  }
  ctx.expect_equal("chunks on the caller's thread", chunks_on_this_thread, 0);
  ctx.expect_same("output", output, at::arange(0, 6, 2, at::kFloat).unsqueeze(1));
}
ASSAY_CASE(strategies, dp_device_order).run_if(placement(StrategyKind::kDp, 3));

// A batch that does not divide among three devices, or leaves some idle, trains as a whole one.
void dp_uneven_chunks(Context& ctx, int rows) {
  fit_checked(ctx, make_strategy(ctx, StrategyKind::kDp), mlp_problem(ctx.random(), rows), rows);
}
ASSAY_CASE(strategies, dp_uneven_chunks)
    .over(numbers("rows", {1, 2, 7}))
    .run_if(placement(StrategyKind::kDp, 3));

}  // namespace
}  // namespace assay::strategies_suite
