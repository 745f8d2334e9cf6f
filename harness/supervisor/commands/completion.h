// Shell completion, from the same declarations as the parser's.
#pragma once

#include <string>

#include "harness/supervisor/commands/command_line.h"

namespace assay {

/// A script for bash, and for zsh after `bashcompinit`.
std::string completion_script(const CLI::App& app);

}  // namespace assay
