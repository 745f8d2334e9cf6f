// `assay selftest`. Each fault is run against the suite that should catch it, up to the first
// catch; with --all, against every suite. A catch counts only if the fault struck in that case, and
// the case passes without it.

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <map>
#include <set>

#include "harness/supervisor/commands/commands.h"
#include "harness/supervisor/commands/hardware.h"
#include "harness/supervisor/session/run.h"
#include "harness/supervisor/session/workload_choice.h"
#include "reports/analysis/acceptance.h"
#include "reports/analysis/verdict.h"
#include "reports/formats/document.h"

namespace assay {
namespace {

constexpr double kBurnSeconds = 4;

std::vector<FaultInfo> chosen_faults(const Description& worker, const Selection& selection) {
  auto faults = worker.faults;
  const auto names = transformed(worker.faults, &FaultInfo::name);
  for (const auto& filter : selection.filters) {
    if (std::ranges::none_of(names, [&](const auto& name) { return glob_matches(filter, name); }))
      throw BadInput(unknown_name("fault", filter, names));
  }
  std::erase_if(faults, [&](const FaultInfo& fault) {
    return any_glob_matches(selection.excludes, fault.name) ||
           (!selection.filters.empty() && !any_glob_matches(selection.filters, fault.name));
  });
  if (faults.empty()) throw BadInput("no fault is left after --exclude");
  return faults;
}

Report finished_run(const ForkServerClient& server, const RunOptions& options) {
  auto report = run_cases(options, &server);
  // That a fault never struck is a finding of the self-test, not an obstacle to it.
  std::erase(report.run.problems, kNeverFired);
  if (!report.run.problems.empty()) throw Incomplete(report.run.problems.front());
  return report;
}

enum class Detection : uint8_t { kCaught, kMissed, kNotApplicable };

/// Why the hardware can run none of the fault's cases; empty if it can run one.
std::string unmet_requirement(const Report& report, const FaultInfo& fault) {
  std::string reason;
  for (const auto& result : report.cases) {
    if (!id_matches(fault.caught_by, result.id)) continue;
    if (!result.unmet_requirement) return "";
    if (reason.empty()) reason = result.message;
  }
  return reason;
}

/// Which cases run against a fault.
enum class Extent : uint8_t { kToFirstCatch, kOwnCases, kAllSuites };

void inject_into(RunOptions& options, const FaultInfo& fault, Program command, Extent extent) {
  const bool full_matrix = extent == Extent::kAllSuites;
  options.cases.inject = fault.name;
  options.out /= fault.name;
  const bool is_simulated = !fault.bad_device.empty() || !fault.bad_parts.empty();
  options.fail_fast = extent == Extent::kToFirstCatch && !is_simulated;
  options.cases.acceptance_rules = is_simulated;
  options.cases.selection = {
      options.cases.selection.level, {full_matrix ? "*" : fault.caught_by}, {}, command};
  options.cases.duration = kBurnSeconds;
  if (is_of_a_workload(fault.caught_by)) choose_workload("moe", options.cases);
  if (is_simulated) {
    options.hardware.backend = "sim";
    options.hardware.devices = {};
  }
}

/// The ids of the cases that failed, by family.
using Catches = std::map<std::string, std::set<std::string>>;

/// A catch counts only if its case passes without the fault, which is tried for the first of each
/// family. A case that meets a known defect proves nothing either way, and the next takes its
/// place.
std::pair<Detection, std::string> confirm_catches(const StartedWorker& worker, RunOptions& options,
                                                  Catches catches, bool full_matrix) {
  options.cases.inject.clear();
  options.out /= "control";
  auto& selection = options.cases.selection;
  for (bool is_settled = false; !is_settled;) {
    is_settled = true;
    if (selection.command != Program::kBurn)
      selection.filters = transformed(catches, [](const auto& own) { return *own.second.begin(); });
    for (const auto& result : finished_run(worker.server, options).cases) {
      const auto own = catches.find(std::string(family_of(result.id)));
      if (result.status == Status::kPass || own == catches.end()) continue;
      if (own->second.erase(result.id) > 0) is_settled = false;
      if (own->second.empty()) catches.erase(own);
      if (result.status != Status::kKnown || catches.empty())
        return {Detection::kMissed,
                fmt::format("UNPROVEN: {} does not pass without the fault either", result.id)};
    }
  }
  const auto parts = transformed(catches, [&](const auto& own) {
    return full_matrix ? fmt::format("{} ({})", own.first, own.second.size()) : *own.second.begin();
  });
  return {Detection::kCaught, "caught by " + joined(parts, ", ")};
}

/// Says which cases caught the fault, or why none did.
std::pair<Detection, std::string> try_fault(const StartedWorker& worker, RunOptions options,
                                            const FaultInfo& fault, Extent extent) try {
  const auto command = program_of(fault.caught_by);
  // A fault of speed is for its own benchmark or load to catch.
  if (command != Program::kRun) extent = Extent::kToFirstCatch;
  const bool full_matrix = extent == Extent::kAllSuites;
  inject_into(options, fault, command, extent);
  const auto report = finished_run(worker.server, options);

  Catches catches;
  for (const auto& result : report.cases) {
    if (!is_failure(result.status) || !result.injected.value_or(false)) continue;
    // Among all suites, some cases rightly name no device: one on all of them has no peer to be
    // compared with. The check of the suspects below makes up for that.
    if (full_matrix && result.cause == Cause::kUnknown &&
        contains(result.devices, fault.bad_device))
      continue;
    if (!fault.bad_device.empty() &&
        (result.cause != Cause::kDevice || !contains(result.devices, fault.bad_device))) {
      return {Detection::kMissed,
              fmt::format("MISPLACED: {} does not blame {}", result.id, fault.bad_device)};
    }
    catches[std::string(family_of(result.id))].insert(result.id);
  }
  if (catches.empty()) {
    if (const auto unmet = unmet_requirement(report, fault); !unmet.empty())
      return {Detection::kNotApplicable, "not applicable: none of its cases can run. " + unmet};
    const bool struck = std::ranges::any_of(
        report.cases, [](const auto& result) { return result.injected.value_or(false); });
    return {Detection::kMissed, struck ? "ESCAPED" : "NEVER FIRED"};
  }

  // One case of a strategy can only implicate its set of devices. All suites together, and the
  // checks of hardware, must do better.
  const bool must_name_it =
      full_matrix || command != Program::kRun || suite_of(fault.caught_by) == "health";
  const auto summary = summarize(report);
  if (must_name_it && !fault.bad_device.empty() &&
      summary.suspects != std::vector{fault.bad_device}) {
    return {Detection::kMissed, "MISPLACED: the report names " + some_of(summary.suspects)};
  }
  if (!fault.bad_parts.empty()) {
    const auto named = transformed(find_faulty_parts(report, summary), &FaultyPart::part);
    if (!std::ranges::is_permutation(named, fault.bad_parts))
      return {Detection::kMissed, "MISPLACED: the report names " + some_of(named)};
  }

  return confirm_catches(worker, options, std::move(catches), full_matrix);
} catch (const OnlyAtDeeperLevel&) {
  return {Detection::kMissed, "ESCAPED: this level has none of its cases"};
}

/// The ranks that a case can get.
int most_ranks(const HardwareChoice& choice) {
  const auto& target = choice.target;
  if (!target) throw Incomplete(choice.obstacle);
  return target->elastic || target->shared ? INT_MAX : static_cast<int>(target->devices.size());
}

/// It passes if all that can strike on these devices were caught, and is incomplete if none can.
int run_selftest(const RunOptions& options, Extent extent) {
  const StartedWorker worker(options);
  const auto faults = chosen_faults(worker.client.description(), options.cases.selection);
  const bool ranks_matter =
      std::ranges::any_of(faults, [](const FaultInfo& fault) { return fault.min_ranks > 1; });
  const int ranks = ranks_matter ? most_ranks({worker.client, options}) : 1;
  std::map<Detection, size_t> counts;
  for (const auto& fault : faults) {
    const auto [outcome, text] =
        fault.min_ranks <= ranks
            ? try_fault(worker, options, fault, extent)
            : std::pair(
                  Detection::kNotApplicable,
                  fmt::format("not applicable: with fewer than {} ranks it changes nothing, "
                              "and there {}",
                              fault.min_ranks,
                              ranks == 1 ? "is 1 device" : fmt::format("are {} devices", ranks)));
    ++counts[outcome];
    print(fmt::format("{:<44} {}\n", fault.name, text));
  }
  const size_t apart = counts[Detection::kNotApplicable];
  const auto verdict = counts[Detection::kMissed] > 0   ? Verdict::kFail
                       : counts[Detection::kCaught] > 0 ? Verdict::kPass
                                                        : Verdict::kIncomplete;
  print(fmt::format("\n{}: {} of {} caught{}\n", verdict_word(verdict), counts[Detection::kCaught],
                    counted(faults.size() - apart, "fault"),
                    apart == 0 ? "" : fmt::format("; {} not applicable", apart)));
  return exit_code(verdict);
}

int list_faults(const RunOptions& options) {
  for (const auto& fault :
       chosen_faults(StartedWorker(options).client.description(), options.cases.selection))
    print(fmt::format("{:<44} {}{}\n", fault.name, fault.caught_by,
                      fault.bad_device.empty() && fault.bad_parts.empty()
                          ? ""
                          : " on " + fault.bad_device + joined(fault.bad_parts, ",")));
  return kExitPass;
}

}  // namespace

Action declare_selftest(CLI::App& app, const Environment& environment) {
  const auto options = std::make_shared<RunOptions>(RunOptions{{environment}});
  add_running_options(app, *options);
  auto* all = app.add_flag("--all", "Run every suite against each fault, to the end");
  const auto* to_the_end =
      app.add_flag("--to-the-end", "Do not stop a fault's own cases at the first catch")
          ->excludes(all);
  const auto* list =
      app.add_flag("--list", "Only name the faults, and the cases that should catch them");
  return [=] {
    if (list->as<bool>()) return list_faults(*options);
    const auto own = to_the_end->as<bool>() ? Extent::kOwnCases : Extent::kToFirstCatch;
    return run_selftest(*options, all->as<bool>() ? Extent::kAllSuites : own);
  };
}

}  // namespace assay
