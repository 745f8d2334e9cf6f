#include "reports/analysis/merge.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "reports/analysis/coverage.h"
#include "reports/analysis/saved_reports.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"
#include "reports/model/hosts.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

auto identity(const Report& report) {
  const auto& run = report.run;
  return std::tuple(report.machine.host, report.machine.torch.version, run.command, run.backend,
                    run.level, run.seed, run.injected, run.devices, run.plugins, run.passive,
                    scope_of(run).workload);
}

class Merger {
 public:
  void add(const std::string& name, Report part) {
    if (part.run.budget)
      throw BadInput(name + " ran within a --budget, so it is no part of a whole run");
    if (part.policy || !part.hosts.empty())
      throw BadInput("only reports of one host, with no policy, can be merged");
    if (!whole_) {
      whole_ = Report{.run = part.run, .machine = part.machine};
      whole_->run.seconds = 0;
      if (part.run.group_starts) whole_->run.group_starts = 0;
    }
    auto& whole = *whole_;
    if (identity(whole) != identity(part))
      throw BadInput(
          "its command, host, LibTorch, backend, devices, level, workload or seed differs");
    absorb_run(whole.run, part.run);
    if (!whole.machine.python) whole.machine.python = part.machine.python;
    if (absorb_results(whole, part)) {
      ++different_;
    } else {
      repeats_.push_back(name);
    }
  }

  Report finish(size_t total) && {
    auto report = std::move(whole_).value_or(Report());
    auto& run = report.run;
    for (const auto& scope : without_plan_) {
      if (run.plan)
        std::erase_if(run.plan->left_out,
                      [&](const auto& name) { return !scope.may_leave_out(name); });
    }
    if (different_ < total) {
      auto problem =
          fmt::format("{} of {} are missing", total - different_, counted(total, "part"));
      if (run.plan && !run.plan->left_out.empty())
        problem += ": no part has " + some_of(run.plan->left_out);
      if (!repeats_.empty()) problem += "; these only repeat others: " + some_of(repeats_);
      run.problems.push_back(problem);
    }
    // Parts from before reports had a plan can only be counted.
    if (run.plan ? run.plan->left_out.empty() : different_ == total) run.filters.clear();
    if (!run.plan) return report;
    if (run.plan->left_out.empty()) run.excludes.clear();
    run.plan->suites = ids_by_suite(report.cases);
    for (const auto& [suite, count] : lacking_) run.plan->suites[suite] += count;
    return report;
  }

 private:
  void absorb_run(RunInfo& whole, const RunInfo& part) {
    whole.started = std::min(whole.started, part.started);
    whole.seconds += part.seconds;
    if (whole.group_starts) *whole.group_starts += part.group_starts.value_or(0);
    whole.take_caveats_of(part);
    add_new(whole.filters, part.filters);
    add_new(whole.excludes, part.excludes);
    add_new(whole.problems, part.problems);
    if (!part.plan) return without_plan_.push_back(scope_of(part));
    if (!whole.plan) whole.plan = part.plan;
    const std::set theirs(part.plan->left_out.begin(), part.plan->left_out.end());
    std::erase_if(whole.plan->left_out, [&](const auto& name) { return !theirs.contains(name); });
  }

  /// Returns whether the part has a case that no earlier one had, or none at all.
  bool absorb_results(Report& whole, Report& part) {
    auto present = ids_by_suite(part.cases);
    for (const auto& [suite, planned] : part.run.plan.value_or(Plan()).suites)
      lacking_[suite] += std::max(0, planned - present[suite]);
    if (!whole.baseline) whole.baseline = part.baseline;
    for (const auto& defect : part.defects) {
      if (std::ranges::count(whole.defects, defect.id, &DefectFinding::id) == 0)
        whole.defects.push_back(defect);
    }
    bool is_new = part.cases.empty();
    std::erase_if(part.cases, [&](const CaseResult& result) {
      auto& statuses = seen_[{result.id, result.devices}];
      is_new = is_new || statuses.empty();
      return !statuses.insert(result.status).second;
    });
    for_each_list(
        [&](auto list) { std::ranges::move(part.*list, std::back_inserter(whole.*list)); });
    return is_new;
  }

  std::optional<Report> whole_;
  size_t different_ = 0;
  std::vector<std::string> repeats_;
  std::vector<Scope> without_plan_;
  std::map<std::string, int> lacking_;  ///< By suite, the selected cases that have no result.
  std::map<std::pair<std::string, std::vector<std::string>>, std::set<Status>> seen_;
};

}  // namespace

Report merge_parts(const fs::path& parts, size_t total) {
  std::set<fs::path> folders;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(parts, unreadable)) folders.insert(entry.path());
  if (folders.empty()) throw BadInput(fmt::format("there are no reports in {}", parts.string()));

  Merger merger;
  std::vector<std::string> problems;
  for (const auto& folder : folders) {
    const auto name = folder.filename().string();
    try {
      if (!exists(folder / "report.json")) throw BadInput("it has no report.json");
      merger.add(name, read_report(folder));
    } catch (const BadInput& error) {
      problems.push_back(fmt::format("part {}: {}", name, error.what()));
    }
  }
  auto report = std::move(merger).finish(total);
  add_new(problems, report.run.problems);
  report.run.problems = problems;
  return report;
}

}  // namespace assay
