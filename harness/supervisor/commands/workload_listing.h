// What a workload file holds, for people.
#pragma once

#include "harness/supervisor/commands/hardware.h"
#include "harness/workload/recorded_job.h"

namespace assay {

/// `212 distinct calls in 3 optimizer steps; the last step makes 2566 calls`
std::string overview_of(const workload::RecordedJob& job);

/// Of real values.
int64_t kept_bytes(const workload::RecordedJob& job);

/// `assay list --workload`. It needs no LibTorch.
int list_workload(const QueryArguments& given);

}  // namespace assay
