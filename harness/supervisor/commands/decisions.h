// The commands that turn saved reports into decisions. They start no worker.
#pragma once

#include "harness/supervisor/commands/command_line.h"

namespace assay {

/// If the arguments are those of `gate`, `compare` or `fleet`, removes its earlier results from
/// --out. It comes before they are parsed, so that no kind of error leaves an earlier pass behind.
void clear_earlier_decision(const std::vector<std::string>& arguments);

/// `gate`, `compare` or `fleet`. Returns the exit code. Throws BadInput.
int decide(const Command& command);

}  // namespace assay
