// What each command does.
#pragma once

#include "harness/supervisor/commands/command_line.h"

namespace assay {

/// Returns the exit code. Throws BadInput, Incomplete and Interrupted.
int execute(const Command& command);

}  // namespace assay
