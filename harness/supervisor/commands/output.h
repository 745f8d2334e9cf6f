// Shows and saves what a command has found.
#pragma once

#include <string>

#include "harness/supervisor/commands/command_line.h"
#include "reports/formats/decision.h"

namespace assay {

/// To stdout. Throws Incomplete, unless the reader has merely seen enough.
void print(const std::string& text);

/// Removes the files that this command wrote there before, and for `gate` any junit.xml of assay's.
void remove_earlier_decision(const std::string& name, const std::filesystem::path& folder);

/// Shows a report that was saved with these options, and returns the exit code.
int conclude(const Report& report, const Options& options, OutputFormat format);

/// Shows the decision, saves it in --out under the command's name, and returns the exit code.
int conclude(const Decision& decision, const Command& command);

}  // namespace assay
