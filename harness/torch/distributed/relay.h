// Carries a task's messages through the TCPStore of its job.
#pragma once

#include "harness/protocol/channel.h"
#include "harness/protocol/messages.h"

namespace assay {

/// Touches no device. It returns when the supervisor's end of `control` closes, and throws if the
/// store is lost.
void serve_relay(const Relay& relay, int control, LineBuffer& inbox);

}  // namespace assay
