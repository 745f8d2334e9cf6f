// Parses the arguments, and runs the command that they name.
#pragma once

#include "harness/platform/environment.h"

namespace assay {

/// Returns the exit code. Throws BadInput, Incomplete and Interrupted.
int run_command_line(int argc, const char* const* argv, const Environment& environment);

}  // namespace assay
