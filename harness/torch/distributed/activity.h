// The collective that this process is in, for the report of a hang.
#pragma once

#include <atomic>

namespace assay {

/// A signal handler reads it, and can reach nothing but globals. Null outside a collective.
inline std::atomic<const char*> current_collective = nullptr;

/// On an accelerator, waiting for a collective only orders streams, and the host waits later.
inline std::atomic<bool> collectives_outlast_their_wait = false;

/// Call when the wait for a collective has returned.
inline void leave_collective() {
  if (!collectives_outlast_their_wait) current_collective = nullptr;
}

}  // namespace assay
