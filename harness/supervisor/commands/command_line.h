// Turns the arguments into a Command.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "harness/supervisor/session/options.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace assay {

enum class OutputFormat : uint8_t { kTerminal, kJson, kMarkdown, kHtml, kBrief, kDrain };
constexpr std::array<std::string_view, 6> spellings(OutputFormat /*tag*/) {
  return {"terminal", "json", "markdown", "html", "brief", "drain"};
}

struct Command {
  std::string name;
  Options options;
  OutputFormat format = OutputFormat::kTerminal;
  bool in_process = false;
  bool full_matrix = false;
  bool list_faults = false;
  std::filesystem::path ctest_resources;       ///< probe: the resource spec file to write.
  std::filesystem::path ctest_folder;          ///< list: print ctest's tests, which report to here.
  bool under_ctest = false;                    ///< run: use ctest's devices and skip code.
  std::filesystem::path folder;                ///< merge and fleet: where the reports are.
  size_t total_parts = 0;                      ///< merge: how many make a whole run.
  std::vector<std::filesystem::path> reports;  ///< gate, baseline and compare
  bool init = false;
  std::optional<std::string> hosts;
  double least_effect = 0.1;
};

/// `--seed` and so on.
std::vector<std::string> option_names(const CLI::App& app);

/// Nothing if the help, the version or the completion was asked for, and printed. Throws BadInput.
std::optional<Command> parse_command_line(int argc, const char* const* argv,
                                          const Environment& environment);

}  // namespace assay
