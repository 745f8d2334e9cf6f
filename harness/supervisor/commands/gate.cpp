// `assay gate`.
#include "reports/policy/gate.h"

#include "harness/supervisor/commands/commands.h"
#include "reports/analysis/saved_reports.h"
#include "reports/policy/starting_policy.h"

namespace assay {
namespace {

struct GateArguments {
  Output output;
  std::filesystem::path policy;
  std::filesystem::path baseline;
  bool init = false;
  std::vector<std::filesystem::path> reports;
};

/// A folder without a report of its own stands for all those below it.
std::vector<std::filesystem::path> reports_to_gate(const GateArguments& given) {
  std::vector<std::filesystem::path> files;
  for (const auto& path : given.reports) {
    std::error_code absent;
    FoundReports below;
    if (is_directory(path, absent) && !exists(path / "report.json", absent))
      below = find_reports(path, given.output.folder, /*stops_at_reports=*/true);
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

int write_starting_policy(const GateArguments& given, const std::optional<Baseline>& baseline) {
  std::vector<Report> reports;
  for (const auto& file : reports_to_gate(given)) {
    auto& report = reports.emplace_back(read_report(file));
    if (baseline) baseline->apply(report);
  }
  const auto [text, notes] = starting_policy(reports, std::time(nullptr));
  if (std::error_code unreachable; exists(given.policy, unreachable))
    throw BadInput(given.policy.string() + " exists; --init does not replace a policy");
  given.policy.empty() ? print(text) : write_output(given.policy, text);
  std::ranges::for_each(notes, remark);
  return kExitPass;
}

int run_gate(const GateArguments& given) {
  const auto baseline =
      given.baseline.empty() ? std::nullopt : std::optional(read_baseline(given.baseline));
  if (given.init) return write_starting_policy(given, baseline);
  if (given.policy.empty() && !baseline)
    throw BadInput("gate needs --policy FILE, or --init to write one");
  const auto policy =
      given.policy.empty() ? std::nullopt : std::optional(read_policy(given.policy));
  return conclude(gate(policy, baseline, reports_to_gate(given), std::time(nullptr)), "gate",
                  given.output);
}

}  // namespace

Action declare_gate(CLI::App& app, const Environment& environment) {
  const auto given = std::make_shared<GateArguments>(GateArguments{Output(environment)});
  add_output(app, given->output, /*can_drain=*/true);
  add_path(app, "--policy", given->policy, "FILE", "The policy");
  app.add_flag("--init", given->init,
               "Write a starting policy from a good node: to --policy, or else to stdout");
  add_baseline(app, given->baseline);
  add_paths(
      app, "reports", given->reports, "REPORT",
      "Each a report.json, or a folder with some below it; those of one host are judged together")
      ->required();
  return [given] { return run_gate(*given); };
}

}  // namespace assay
