#include "harness/cli/decisions.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include "harness/cli/output.h"
#include "reports/baseline/from_reports.h"
#include "reports/compare/compare.h"
#include "reports/errors.h"
#include "reports/files.h"
#include "reports/fleet/fleet.h"
#include "reports/host_list.h"
#include "reports/policy/gate.h"
#include "reports/policy/starting_policy.h"
#include "reports/report_json.h"
#include "reports/text.h"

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

int write_starting_policy(const Command& command) {
  std::vector<Report> reports;
  std::ranges::transform(command.reports, std::back_inserter(reports), read_report);
  if (const auto baseline = baseline_of(command)) {
    for (auto& report : reports) baseline->apply(report);
  }
  const auto text = starting_policy(reports, std::time(nullptr));
  const auto& file = command.options.policy;
  std::error_code unreachable;
  if (exists(file, unreachable))
    throw BadInput(file.string() + " exists; --init does not replace a policy");
  file.empty() ? print(text) : write_output(file, text);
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
    return conclude(judge_fleet(command.folder, hosts, command.least_effect), command);
  }
  if (command.name == "baseline") return write_baseline(command);
  if (command.init) return write_starting_policy(command);
  const auto& file = command.options.policy;
  const auto baseline = baseline_of(command);
  if (file.empty() && !baseline) throw BadInput("gate needs --policy FILE, or --init to write one");
  const auto policy = file.empty() ? std::nullopt : std::optional(read_policy(file));
  return conclude(gate(policy, baseline, command.reports, std::time(nullptr)), command);
}

}  // namespace assay
