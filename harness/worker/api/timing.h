// Times a benchmark's step, through Google Benchmark.
#pragma once

#include <functional>
#include <string>

#include "harness/worker/api/context.h"

namespace assay {

/// Seconds per step.
struct Timing {
  double median = 0;
  double best = 0;
  double spread = 0;

  /// `work` is one step's, in the unit's numerator.
  [[nodiscard]] Benchmark rate(double work, const std::string& unit) const {
    return {.value = work / median, .unit = unit, .spread = spread, .best = work / best};
  }
};

/// After a warm-up, times several runs of steps, each between two waits for the case's devices. All
/// ranks must call it: they take the same number of steps, and a run lasts as long as its slowest.
///
/// For a step that changes its own inputs, `reset` is called before every few, and is not timed.
Timing time_steps(Context& ctx, const std::function<void()>& step,
                  const std::function<void()>& reset = {});

}  // namespace assay
