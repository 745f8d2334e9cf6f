// `--workload`.
#pragma once

#include "harness/supervisor/schedule/reproduction.h"
#include "harness/workload/recorded_job.h"

namespace assay {

/// `lib/assay` beside the folder of this program, in a build as in an installed tree.
std::filesystem::path private_folder();

/// Reads a workload by the name of a shipped one or by its file, and makes it the selection's.
/// Throws BadInput.
workload::RecordedJob choose_workload(const std::string& name, CaseOptions& options);

}  // namespace assay
