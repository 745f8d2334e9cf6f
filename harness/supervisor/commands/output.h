// Shows and saves what a command has found.
#pragma once

#include "harness/supervisor/session/options.h"
#include "reports/formats/document.h"

namespace assay {

enum class OutputFormat : uint8_t { kTerminal, kJson, kMarkdown, kHtml, kBrief, kDrain };
constexpr auto spellings(OutputFormat /*tag*/) {
  return spelled("terminal", "json", "markdown", "html", "brief", "drain");
}

/// Whether stdout is a terminal that can redraw a line.
bool is_live_terminal(const Environment& environment);

struct Output {
  explicit Output(const Environment& environment)
      : color(is_live_terminal(environment) && value_of(environment, "NO_COLOR").empty()) {}

  bool color;
  OutputFormat format = OutputFormat::kTerminal;
  std::filesystem::path folder = kDefaultOut;
};

/// To stdout. Throws Incomplete, unless the reader has merely seen enough.
void print(const std::string& text);

/// A line on stderr.
void remark(const std::string& line);

/// A file that the user named. Throws BadInput.
void write_output(const std::filesystem::path& file, const std::string& text);

/// If the arguments are those of `gate`, `compare` or `fleet`, removes its earlier results from
/// --out. It comes before they are parsed, so that no kind of error leaves an earlier pass behind.
void clear_earlier_decision(const std::vector<std::string>& arguments);

/// Shows a report that was saved in the output's folder, and returns the exit code.
int conclude(const Report& report, const Output& output);

/// Shows the decision, saves it under the command's name, and returns the exit code.
int conclude(const Decision& decision, const std::string& name, const Output& output);

}  // namespace assay
