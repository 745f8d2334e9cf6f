#include "harness/worker/api/timing.h"

#include <benchmark/benchmark.h>

#include <chrono>

#include "reports/base/statistics.h"

namespace assay {
namespace {

class Collector final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const auto& run : runs) {
      if (run.run_type == Run::RT_Iteration)
        seconds.push_back(run.real_accumulated_time / static_cast<double>(run.iterations));
    }
  }

  std::vector<double> seconds;
};

double longest_of_all_ranks(Context& ctx, double seconds) {
  if (ctx.world_size() == 1) return seconds;
  return ctx.communicator()
      .stack(at::full({1}, seconds, at::kFloat).to(ctx.device()))
      .cpu()
      .max()
      .item<double>();
}

double time_run(Context& ctx, const std::function<void()>& step, int64_t steps) {
  // The ranks start together.
  longest_of_all_ranks(ctx, 0);
  ctx.synchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int64_t i = 0; i < steps; ++i) step();
  ctx.synchronize();
  return longest_of_all_ranks(
      ctx, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

}  // namespace

Timing time_steps(Context& ctx, const std::function<void()>& step) {
  // A run must dwarf the wait that ends it, and an accelerator takes a while to raise its clocks.
  const double run_seconds = ctx.backend_info().simulated ? 0.005
                             : ctx.is_accelerator()       ? 0.05
                                                          : 0.02;
  const int warm_runs = ctx.is_accelerator() ? 4 : 0;
  ctx.device();
  time_run(ctx, step, 1);
  int64_t steps = 1;
  double seconds = time_run(ctx, step, steps);
  while (seconds < run_seconds) {
    steps = static_cast<int64_t>(
        std::ceil(static_cast<double>(steps) * std::min(10.0, 1.2 * run_seconds / seconds)));
    seconds = time_run(ctx, step, steps);
  }
  if (steps > 1) time_run(ctx, step, warm_runs * steps);

  benchmark::ClearRegisteredBenchmarks();
  benchmark::RegisterBenchmark("step",
                               [&](benchmark::State& state) {
                                 while (state.KeepRunningBatch(steps))
                                   state.SetIterationTime(time_run(ctx, step, steps));
                               })
      ->UseManualTime()
      ->Iterations(steps)
      ->Repetitions(seconds > 10 * run_seconds ? 5 : 9);
  Collector collector;
  benchmark::RunSpecifiedBenchmarks(&collector, "all");
  TORCH_CHECK(!collector.seconds.empty(), "Google Benchmark timed nothing");
  const double typical = median(collector.seconds);
  return {typical, std::ranges::min(collector.seconds),
          robust_deviation(collector.seconds) / typical};
}

}  // namespace assay
