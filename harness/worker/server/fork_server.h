// The worker that stays clean, and forks a process whenever the supervisor asks.
#pragma once

#include <optional>

#include "harness/protocol/channel.h"

namespace assay {

/// Returns twice, like fork(): in each new process with its descriptors, and in the server with
/// nothing, once the supervisor is gone and every fork has been killed.
std::optional<ProcessFds> serve_forks(UniqueFd socket);

}  // namespace assay
