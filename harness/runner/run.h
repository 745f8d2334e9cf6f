// `assay run`, from the probe to the saved reports.
#pragma once

#include "harness/runner/options.h"
#include "harness/runner/worker_host.h"
#include "reports/report.h"

namespace assay {

/// The problem of a run that its injected fault left untouched, and that so proves nothing.
constexpr const char* kNeverStruck = "the injected fault never struck";

/// Runs the selected cases and returns the report, which is also in `options.out`. Whatever keeps
/// the run from finishing is in `run.problems`. Throws BadInput, having run and changed nothing.
Report run_cases(const Options& options, const WorkerHost* shared_host = nullptr);

/// Becomes the worker and runs the selected cases in this very process, for a debugger.
[[noreturn]] void run_in_process(const Options& options);

}  // namespace assay
