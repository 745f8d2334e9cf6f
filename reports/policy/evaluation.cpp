// Holds reports to a policy. `--policy` and `assay gate` both come here, and so agree.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "reports/analysis/abridge.h"
#include "reports/analysis/acceptance.h"
#include "reports/analysis/coverage.h"
#include "reports/base/text.h"
#include "reports/model/hosts.h"
#include "reports/policy/expectations.h"
#include "reports/policy/policy.h"
#include "reports/policy/waivers.h"

namespace assay {
namespace {

void add_violation(Report& report, Violation violation) {
  if (!report.policy) return;
  auto& violations = report.policy->violations;
  if (!contains(violations, violation)) violations.push_back(std::move(violation));
}

bool is_across_hosts(const Floor& floor) {
  return floor.pattern.starts_with("cluster/") || floor.pattern.starts_with("link/");
}

/// The pattern of the cases that measure what the floor names.
std::string cases_of(const Floor& floor) {
  const auto& pattern = floor.pattern;
  const auto rest = pattern.substr(pattern.find('/') + 1);
  if (pattern == "burn" || pattern == "burn*") return "burn.*";
  if (pattern.starts_with("burn/")) return "burn." + rest;
  return "bench." + (pattern.starts_with("cluster/") ? rest : pattern);
}

/// The burn-in takes these formats only where a device has them, so `burn.*` does not ask for them.
bool is_skipped_format(const CaseResult& result, const std::string& pattern) {
  return result.status == Status::kSkip && pattern != result.id &&
         contains(spelled("burn.gemm/tf32", "burn.gemm/fp8", "burn.gemm/int8"), result.id);
}

/// A budget also leaves out what does not fit its time. So does an acceptance, unless a policy had
/// asked for it.
bool may_leave_out(const RunInfo& run, const std::string& pattern) {
  if (scope_of(run).may_leave_out(pattern)) return true;
  if (!run.plan) return false;
  if (!run.budget && (!run.plan->required || contains(*run.plan->required, pattern))) return false;
  const bool is_literal = pattern.find_first_of(kWildcards) == std::string::npos;
  if (is_literal && pattern.find('/') != std::string::npos) return false;
  // A wildcard in the name of the family may also stand for a part of the id after it.
  const std::string family(family_of(pattern));
  const size_t wildcard = family.find_first_of(kWildcards);
  const auto glob = wildcard == std::string::npos ? family : family.substr(0, wildcard) + '*';
  return std::ranges::any_of(run.plan->left_out,
                             [&](const std::string& name) { return id_matches(glob, name); });
}

bool left_some_out(const Report& report, const std::string& pattern) {
  return may_leave_out(report.run, pattern) ||
         std::ranges::any_of(report.cases, [&](const CaseResult& result) {
           return (result.status == Status::kSkip || result.status == Status::kNotRun) &&
                  result.kind != CaseKind::kReading && id_matches(pattern, result.id) &&
                  !is_skipped_format(result, pattern);
         });
}

/// The reports of one host, or what the jobs ran across their hosts.
class HostReports {
 public:
  HostReports(const Policy& policy, Waivers& waivers, std::vector<Report*> reports)
      : policy_(policy), waivers_(waivers), reports_(std::move(reports)) {}

  void check_level() const {
    if (!policy_.level || !is_due(Program::kRun)) return;
    std::string found = "there is no report of `assay run`";
    for (const auto* report : reports_) {
      const auto& run = report->run;
      if (!has_stage(run.command, Program::kRun)) continue;
      if (run.budget) {
        found = "the run had a --budget";
        continue;
      }
      if (run.unreached(Program::kRun) > 0 && !policy_.allows_filtered) {
        found = "not all its cases fitted the acceptance; give it a longer --duration";
        continue;
      }
      if (run.workload) {
        found = "the run replayed a workload";
        continue;
      }
      if (run.level >= *policy_.level && (!run.is_partial() || policy_.allows_filtered)) return;
      found = run.level < *policy_.level ? fmt::format("the run was {}", name_of(run.level))
                                         : "the run was filtered or passive";
    }
    add_violation(*reports_.front(),
                  {"level", fmt::format("{} is required, but {}", name_of(*policy_.level), found)});
  }

  /// Returns whether some report has all the cases that match.
  bool check_passed(const std::string& pattern) const {
    bool whole = false;
    for (auto* report : reports_) {
      std::vector<std::string> others;
      bool any = false;
      for (const auto& result : report->cases) {
        if (!id_matches(pattern, result.id) || is_skipped_format(result, pattern)) continue;
        any = true;
        if (result.host_fallbacks ||
            (result.status != Status::kPass && result.status != Status::kWaived))
          others.push_back(
              fmt::format("{} on {} is {}", result.id, place_of({}, result.devices),
                          result.host_fallbacks ? "a host fallback" : name_of(result.status)));
      }
      if (!others.empty())
        add_violation(
            *report, {"require", fmt::format("{} must pass, but {}", pattern, some_of(others, 1))});
      const bool abridged = report->omitted && !contains(report->omitted->kept_for, pattern);
      whole = whole || (any && !abridged && !may_leave_out(report->run, pattern));
    }
    return whole;
  }

  void check_required(const std::string& pattern) const {
    const auto command = program_of(pattern);
    if (check_passed(pattern) || !is_due(command)) return;
    if (is_measured_by_the_other(command)) return leave_unanswered(pattern, command);
    const bool abridged =
        std::ranges::any_of(reports_, [](const Report* r) { return is_abridged(*r); });
    add_violation(
        *reports_.front(),
        {"require",
         fmt::format(
             "{} must pass, but is missing or filtered out{}", pattern,
             abridged ? ", or the job's report is abridged; give the job the policy" : "")});
  }

  void check_floor(const Floor& floor) const {
    const auto cases = cases_of(floor);
    bool whole = false;
    for (auto* report : reports_) {
      std::map<std::string, std::set<std::string>> measured_on;
      for (const auto& benchmark : report->benchmarks) {
        if (!benchmark_matches(floor.pattern, benchmark.id)) continue;
        measured_on[benchmark.id].insert(benchmark.devices.begin(), benchmark.devices.end());
        check_value(floor, benchmark, *report);
      }
      const size_t devices =
          backend_under_test(*report).logical_devices ? 1 : report->run.devices.size();
      const bool on_all = std::ranges::all_of(
          measured_on, [&](const auto& entry) { return entry.second.size() >= devices; });
      // Links are measured with one case, whichever the run selected.
      const bool in_full = floor.pattern.starts_with("link/") ||
                           ((on_all || is_across_hosts(floor)) && !left_some_out(*report, cases));
      whole = whole || (!measured_on.empty() && in_full);
    }
    const auto command = program_of(cases);
    if (whole || !is_due(command)) return;
    if (is_measured_by_the_other(command)) return leave_unanswered("its floors", command);
    add_violation(
        *reports_.front(),
        {"floors",
         has_report_of(command)
             ? fmt::format("{} has a floor, but was not measured in full", floor.pattern)
             : fmt::format("there is no report of `assay {}`; give one, or set per_command",
                           name_of(command))});
  }

  void check_adapters(int wanted) const {
    bool counted_any = false;
    for (auto* report : reports_) {
      const auto present = report->machine.rdma_adapters;
      counted_any = counted_any || present;
      if (!present || *present >= wanted) continue;
      add_violation(*report, {"expect.rdma_adapters",
                              fmt::format("{} of {} RDMA adapters are there", *present, wanted),
                              true, "a missing RDMA adapter", Remedy::kReseat});
    }
    if (!counted_any && is_due(Program::kRun))
      add_violation(*reports_.front(), {"expect.rdma_adapters",
                                        "no report has counted them: health.rdma_adapters was not "
                                        "read, or the host hides some"});
  }

  /// A misspelt reading must not go unnoticed.
  void check_reading(const std::string& id, bool fails) const {
    constexpr auto kOfSoftware =
        spelled("processes", "xid_application", "acs", "iommu", "gpudirect", "numa");
    const bool is_of_hardware = !contains(kOfSoftware, without_suite(id));
    bool any = contains(kReadingNames, without_suite(id));
    for (auto* report : reports_) {
      for (const auto& result : report->cases) {
        if (result.id != id) continue;
        any = true;
        if (!fails || !result.warning || waivers_.find(id, result.devices, *report) != nullptr)
          continue;
        add_violation(
            *report,
            {"readings",
             fmt::format("{} on {}: {}", id, place_of({}, result.devices), *result.warning),
             is_of_hardware, is_of_hardware ? place_of({}, result.devices) : kSoftwarePart,
             is_of_hardware ? Remedy::kReset : Remedy::kFixSoftware});
      }
    }
    if (!any && is_due(Program::kRun))
      add_violation(*reports_.front(), {"readings", "there is no reading " + id});
  }

 private:
  [[nodiscard]] bool has_report_of(Program command) const {
    return std::ranges::any_of(reports_,
                               [&](const Report* r) { return has_stage(r->run.command, command); });
  }

  [[nodiscard]] bool is_due(Program command) const {
    return !policy_.per_command || has_report_of(command);
  }

  /// A report of `bench` says nothing for or against a rule for `burn`, nor the other way round.
  [[nodiscard]] bool is_measured_by_the_other(Program command) const {
    return command != Program::kRun && !has_report_of(command) &&
           has_report_of(command == Program::kBurn ? Program::kBench : Program::kBurn);
  }

  void leave_unanswered(const std::string& rule, Program command) const {
    auto& result = reports_.front()->policy;
    if (!result) return;
    add_new(result->unanswered ? *result->unanswered : result->unanswered.emplace(),
            {fmt::format("the policy needs a report of `assay {}` for {}; give one, or set "
                         "per_command",
                         name_of(command), rule)});
  }

  void check_value(const Floor& floor, const Benchmark& benchmark, Report& report) const {
    if (floor.unit && lowercase(*floor.unit) != lowercase(benchmark.unit)) {
      return add_violation(report,
                           {"floors", fmt::format("{} is in {}, but its floor in {}", benchmark.id,
                                                  benchmark.unit, *floor.unit)});
    }
    if (benchmark.value >= floor.least ||
        waivers_.find("bench." + benchmark.id, benchmark.devices, report) != nullptr)
      return;
    add_violation(report,
                  {"floors",
                   fmt::format("{} on {} is {:.4g} {}, under {:.4g}{}", benchmark.id,
                               place_of({}, benchmark.devices), benchmark.value, benchmark.unit,
                               floor.least, floor.origin.empty() ? "" : " (" + floor.origin + ")"),
                   false, place_of({}, benchmark.devices),
                   benchmark.devices.size() > 1 ? Remedy::kReseat : Remedy::kReset});
  }

  const Policy& policy_;
  Waivers& waivers_;
  std::vector<Report*> reports_;
};

void judge_host(const Policy& policy, Waivers& waivers, const std::vector<Report*>& reports,
                std::time_t now) {
  for (auto* report : reports) {
    for (auto& violation : check_expectation(policy.expect, *report))
      add_violation(*report, std::move(violation));
    for (auto& violation : check_validity(policy, *report, now))
      add_violation(*report, std::move(violation));
  }
  const HostReports own_reports(policy, waivers, reports);
  own_reports.check_level();
  if (const auto wanted = policy.expect.rdma_adapters) own_reports.check_adapters(*wanted);
  for (const auto& pattern : policy.require) own_reports.check_required(pattern);
  for (const auto& floor : policy.floors) {
    if (!is_across_hosts(floor)) own_reports.check_floor(floor);
  }
  for (const auto& [id, fails] : policy.reading_fails) own_reports.check_reading(id, fails);
}

}  // namespace

std::vector<std::string> cases_needed_by(const Policy& policy) {
  auto patterns = policy.require;
  add_new(patterns, transformed(policy.floors, cases_of));
  return patterns;
}

void apply_policy(const Policy& policy, std::span<Report> reports, std::time_t now) {
  if (reports.empty()) return;
  Waivers waivers(policy, now);
  const auto begin = [&](Report& report) {
    report.policy = {.file = policy.file, .allows_incomplete = policy.allows_incomplete};
    waivers.apply(report);
  };
  std::map<Report*, std::vector<Report>> jobs;
  std::map<std::string, std::vector<Report*>> hosts;
  std::vector<Report*> all;
  for (auto& report : reports) {
    all.push_back(&report);
    if (report.hosts.empty()) {
      hosts[report.machine.host].push_back(&report);
    } else {
      for (auto& host : jobs[&report] = take_hosts(report)) {
        begin(host);
        hosts[host.machine.host].push_back(&host);
      }
    }
    begin(report);
  }
  for (const auto& [name, own] : hosts) judge_host(policy, waivers, own, now);
  for (const auto& floor : policy.floors) {
    if (is_across_hosts(floor)) HostReports(policy, waivers, all).check_floor(floor);
  }
  for (auto& [job, parts] : jobs) {
    for (const auto& pattern : policy.require)
      HostReports(policy, waivers, {job}).check_passed(pattern);
    job->cases.reserve(
        std::accumulate(parts.begin(), parts.end(), job->cases.size(),
                        [](size_t sum, const Report& host) { return sum + host.cases.size(); }));
    for (auto& host : parts) add_host(*job, std::move(host));
    for (auto& violation : check_validity(policy, *job, now))
      add_violation(*job, std::move(violation));
  }
  if (auto& result = reports.front().policy) result->notes = waivers.notes();
}

}  // namespace assay
