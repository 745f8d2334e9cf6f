#include "harness/supervisor/commands/decisions.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ctime>

#include "harness/supervisor/commands/output.h"
#include "reports/analysis/report_search.h"
#include "reports/analysis/saved_reports.h"
#include "reports/base/errors.h"
#include "reports/base/files.h"
#include "reports/base/host_list.h"
#include "reports/base/text.h"
#include "reports/baseline/from_reports.h"
#include "reports/compare/compare.h"
#include "reports/fleet/fleet.h"
#include "reports/policy/gate.h"
#include "reports/policy/starting_policy.h"

namespace assay {
namespace {

void write_output(const std::filesystem::path& file, const std::string& text) try {
  replace_file(file, text);
} catch (const std::system_error& error) {
  throw BadInput("cannot write " + file.string() + ": " + error.code().message());
}

std::optional<Baseline> baseline_of(const Command& command) {
  const auto& file = command.options.baseline;
  return file.empty() ? std::nullopt : std::optional(read_baseline(file));
}

/// A folder without a report of its own stands for all those below it.
std::vector<std::filesystem::path> reports_to_gate(const Command& command) {
  std::vector<std::filesystem::path> files;
  for (const auto& path : command.reports) {
    std::error_code absent;
    FoundReports below;
    if (is_directory(path, absent) && !exists(path / "report.json", absent))
      below = find_reports(path, command.options.out, /*stops_at_reports=*/true);
    if (below.files.empty()) {
      files.push_back(path);
    } else if (!below.without_report.empty()) {
      throw BadInput(below.without_report.front().string() +
                     " has no report.json; if it is no node's folder, name the others");
    }
    files.insert(files.end(), below.files.begin(), below.files.end());
  }
  return files;
}

int write_starting_policy(const Command& command) {
  std::vector<Report> reports;
  std::ranges::transform(reports_to_gate(command), std::back_inserter(reports), read_report);
  if (const auto baseline = baseline_of(command)) {
    for (auto& report : reports) baseline->apply(report);
  }
  const auto [text, notes] = starting_policy(reports, std::time(nullptr));
  const auto& file = command.options.policy;
  std::error_code unreachable;
  if (exists(file, unreachable))
    throw BadInput(file.string() + " exists; --init does not replace a policy");
  file.empty() ? print(text) : write_output(file, text);
  for (const auto& note : notes) fmt::print(stderr, "assay: {}\n", printable(note));
  return kExitPass;
}

void refuse_to_replace_another_file(const std::filesystem::path& file) try {
  std::error_code unreachable;
  if (exists(file, unreachable) && (is_directory(file) || !is_empty(file))) read_baseline(file);
} catch (const BadInput&) {
  throw BadInput(file.string() + " exists and is no baseline; --out replaces only a baseline");
}

int write_baseline(const Command& command) {
  const auto& file = command.options.baseline;
  refuse_to_replace_another_file(file);
  const auto baseline = baseline_from(command.reports);
  write_output(file, to_json(baseline));
  for (auto [stack, hosts, failures] : baseline.stacks) {
    print(printable(fmt::format("{}: {} of {} with LibTorch {}, from {}\n", file.string(),
                                counted(failures.size(), "expected failure"), stack["device"],
                                stack["torch"], some_of(hosts))));
  }
  return kExitPass;
}

}  // namespace

void clear_earlier_decision(const std::vector<std::string>& arguments) {
  constexpr std::array<std::string_view, 3> kDecisions = {"gate", "compare", "fleet"};
  constexpr std::array<std::string_view, 3> kOtherUses = {"--init", "--help", "-h"};
  const auto name = std::ranges::find_if(
      arguments, [](const std::string& word) { return !word.empty() && !word.starts_with('-'); });
  if (name == arguments.end() || std::ranges::count(kDecisions, *name) == 0 ||
      std::ranges::find_first_of(arguments, kOtherUses) != arguments.end())
    return;
  auto out = Options().out;
  for (auto word = name; word != arguments.end(); ++word) {
    if (*word == "--out") out = word + 1 == arguments.end() ? "" : *(word + 1);
    if (word->starts_with("--out=")) out = word->substr(word->find('=') + 1);
  }
  if (!out.empty()) remove_earlier_decision(*name, out);
}

int decide(const Command& command) {
  // There is no worker to end in order, and nothing here would look for an interrupt.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_DFL);
  if (command.name == "compare") {
    if (command.reports.size() < 2) throw BadInput("compare needs at least two reports");
    return conclude(compare_files(command.reports), command);
  }
  if (command.name == "fleet") {
    const auto hosts =
        command.hosts ? read_expected_hosts(*command.hosts) : std::vector<std::string>();
    return conclude(judge_fleet(command.folder, command.options.out, hosts, command.least_effect),
                    command);
  }
  if (command.name == "baseline") return write_baseline(command);
  if (command.init) return write_starting_policy(command);
  const auto& file = command.options.policy;
  const auto baseline = baseline_of(command);
  if (file.empty() && !baseline) throw BadInput("gate needs --policy FILE, or --init to write one");
  const auto policy = file.empty() ? std::nullopt : std::optional(read_policy(file));
  return conclude(gate(policy, baseline, reports_to_gate(command), std::time(nullptr)), command);
}

}  // namespace assay
