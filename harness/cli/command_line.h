// Turns the arguments into a Command.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "harness/runner/options.h"

namespace assay {

struct Command {
  std::string name;
  Options options;
  bool json = false;
  bool in_process = false;
  bool full_matrix = false;
  std::filesystem::path ctest_resources;  ///< probe: the resource spec file to write.
  std::filesystem::path ctest_folder;     ///< list: print ctest's tests, which report to here.
  bool under_ctest = false;               ///< run: use ctest's devices and skip code.
  std::filesystem::path parts;            ///< merge: the folder of the reports to merge.
  size_t total_parts = 0;                 ///< merge: how many make a whole run.
};

/// Nothing if the help or the version was asked for, and printed. Throws BadInput.
std::optional<Command> parse_command_line(int argc, const char* const* argv,
                                          const Environment& environment);

}  // namespace assay
