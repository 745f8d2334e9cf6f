// `assay run`, `bench` and `burn` on one machine.
#pragma once

#include "harness/supervisor/session/options.h"
#include "harness/supervisor/session/session.h"

namespace assay {

/// Runs the selected cases and returns the report, which is also in `options.out`. Whatever keeps
/// the run from finishing is in `run.problems`. Throws BadInput, having run and changed nothing.
Report run_cases(const RunOptions& options, const ForkServerClient* shared_server = nullptr);

/// Becomes the worker and runs the selected cases in this very process, for a debugger.
[[noreturn]] void run_in_process(const RunOptions& options);

}  // namespace assay
