// One workload from the journals of a job's processes.
#pragma once

#include "harness/workload/recorded_job.h"

namespace assay::workload {

struct Merged {
  RecordedJob job;  ///< Without its release, and not marked partial. It may have no calls.
  std::vector<std::string> unseen_names;
};

/// If any process took an optimizer step, those that took none are left out. A journal may end
/// anywhere.
Merged merge_journals(const std::filesystem::path& folder);

}  // namespace assay::workload
