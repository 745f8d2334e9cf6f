// The cases that make the step's calls in their order, on one device and without its collectives.
#pragma once

#include "harness/worker/api/context.h"
#include "harness/workload/recorded_job.h"

namespace assay::replay {

/// For `assay bench`.
void time_step(Context& ctx, const workload::RecordedJob& job);

/// For `assay burn`. Every call must give the bits that it first gave, and that like devices give.
void repeat_step(Context& ctx, const workload::RecordedJob& job);

}  // namespace assay::replay
