// The cases of one distinct call.
#pragma once

#include "suites/workload/replay.h"

namespace assay::replay {

/// The recording, and one of its calls.
struct RecordedCall {
  const workload::Call& call;
  const std::string& device;  ///< The type on which it was recorded.
  int64_t per_step;
};

/// For `assay run`.
void check_call(Context& ctx, const RecordedCall& recorded);

/// For `assay bench`. A call that is wrong has no figure.
void time_call(Context& ctx, const RecordedCall& recorded);

/// Runs `body`. Returns why the call cannot be made on this device, if that is no fault.
std::optional<std::string> obstacle_to(Context& ctx, const RecordedCall& recorded,
                                       const std::function<void()>& body);

}  // namespace assay::replay
