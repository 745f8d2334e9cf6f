// A recorded collective, on the ranks that this machine has.
#pragma once

#include "suites/workload/replay.h"

namespace assay::replay {

/// Each rank's share is as large as it was in the job, whatever the number of ranks. Makes the
/// collective once and checks it, and returns what makes it again; nothing if it was skipped.
std::optional<Runnable> check_collective(Context& ctx, const workload::Call& call);

}  // namespace assay::replay
