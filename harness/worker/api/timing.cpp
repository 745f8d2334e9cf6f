#include "harness/worker/api/timing.h"

#include <benchmark/benchmark.h>

#include <chrono>

#include "reports/base/statistics.h"

namespace assay {
namespace {

constexpr const char* kStepSeconds = "seconds per step";

/// The counter's statistics over the repetitions, by name.
class Statistics final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const auto& run : runs) values[run.aggregate_name] = run.counters.at(kStepSeconds);
  }

  std::map<std::string, double> values;
};

double longest_of_all_ranks(Context& ctx, double seconds) {
  if (ctx.world_size() == 1) return seconds;
  return ctx.communicator()
      .stack(at::full({1}, seconds, at::kFloat).to(ctx.device()))
      .cpu()
      .max()
      .item<double>();
}

double time_run(Context& ctx, const std::function<void()>& step, const std::function<void()>& reset,
                int64_t steps) {
  constexpr int64_t kStepsPerReset = 16;
  // The ranks start together.
  longest_of_all_ranks(ctx, 0);
  std::chrono::duration<double> time{};
  for (int64_t done = 0; done < steps;) {
    if (reset) reset();
    const int64_t end = reset ? std::min(steps, done + kStepsPerReset) : steps;
    ctx.synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (; done < end; ++done) {
      step();
      ctx.backend().mark_step();
    }
    ctx.synchronize();
    time += std::chrono::steady_clock::now() - start;
  }
  return longest_of_all_ranks(ctx, time.count());
}

}  // namespace

Timing time_steps(Context& ctx, const std::function<void()>& step,
                  const std::function<void()>& reset) {
  // A run must dwarf the wait that ends it, and an accelerator takes a while to raise its clocks.
  const double run_seconds = ctx.backend_info().simulated ? 0.005
                             : ctx.is_accelerator()       ? 0.05
                                                          : 0.02;
  ctx.device();
  time_run(ctx, step, reset, 1);
  const bool is_slow = time_run(ctx, step, reset, 1) > 10 * run_seconds;

  // Every rank reports the same times, so the library chooses the same number of steps on all.
  const auto timed = [&](benchmark::State& state) {
    using benchmark::Counter;
    const auto steps = static_cast<int64_t>(state.max_iterations);
    while (state.KeepRunningBatch(state.max_iterations))
      state.SetIterationTime(time_run(ctx, step, reset, steps));
    state.counters[kStepSeconds] =
        Counter(1, Counter::kIsIterationInvariantRate | Counter::kInvert);
  };
  using Values = const std::vector<double>&;
  benchmark::ClearRegisteredBenchmarks();
  benchmark::RegisterBenchmark("step", timed)
      ->UseManualTime()
      ->MinWarmUpTime(ctx.is_accelerator() && !is_slow ? 4 * run_seconds : 0)
      ->MinTime(run_seconds)
      ->Repetitions(is_slow ? 5 : 9)
      ->ComputeStatistics("best", [](Values values) { return std::ranges::min(values); })
      ->ComputeStatistics("deviation", [](Values values) { return robust_deviation(values); });
  Statistics statistics;
  benchmark::RunSpecifiedBenchmarks(&statistics, "all");
  const auto& found = statistics.values;
  return {found.at("median"), found.at("best"), found.at("deviation") / found.at("median")};
}

}  // namespace assay
