// `assay run`, `bench` and `burn` under a cluster's launcher.
#pragma once

#include <functional>
#include <string>

#include "harness/supervisor/cluster/launch.h"
#include "harness/supervisor/session/options.h"

namespace assay {

/// How a task shows its end.
struct JobOutput {
  /// Shows a report that was saved with these options, and returns the exit code.
  std::function<int(const Report&, const Options&)> conclude;
  std::function<void(const std::string& line)> remark;
};

/// Takes part in the job, and returns its exit code once task 0 has written the report. A task that
/// cannot reach task 0 writes its own. Throws BadInput.
int run_in_job(const Options& options, const Launch& launch, const JobOutput& output);

/// For `--launcher none`: the options with a folder of this host's own in --out, or nothing for a
/// task that leaves its host to another. Throws BadInput if that would leave devices untested.
std::optional<Options> independent_options(Options options, const Launch& launch);

}  // namespace assay
