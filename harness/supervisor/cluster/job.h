// `assay run`, `bench` and `burn` under a cluster's launcher.
#pragma once

#include <functional>

#include "harness/supervisor/cluster/launch.h"
#include "harness/supervisor/session/options.h"

namespace assay {

struct JobOptions {
  Launch launch;
  Seconds join_timeout;
  /// Shows a report that was saved in the folder, and returns the exit code.
  std::function<int(const Report&, const std::filesystem::path& folder)> conclude;
  std::function<void(const std::string& line)> remark;
};

/// Takes part in the job, and returns its exit code once task 0 has written the report. A task that
/// cannot reach task 0 writes its own. Throws BadInput.
int run_in_job(const RunOptions& options, const JobOptions& job);

}  // namespace assay
