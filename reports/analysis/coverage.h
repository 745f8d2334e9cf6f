// What a report was meant to cover, and whether it does. Every decision asks here before it passes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reports/model/report.h"

namespace assay {

/// What a run was asked to check.
struct Scope {
  Program command = Program::kRun;
  bool passive = false;
  Level level = Level::kStandard;
  std::vector<std::string> filters;
  std::vector<std::string> excludes;
  std::optional<double> duration;  ///< Of a burn-in or an acceptance, if the report says.
  std::string workload;            ///< Its digest; empty for the suites.
  std::optional<double> budget;

  /// Whether it leaves out no case that `other` selects, their levels aside.
  [[nodiscard]] bool selects_all_of(const Scope& other) const;
  /// Whether it asks for all that `other` does.
  [[nodiscard]] bool includes(const Scope& other) const;
  /// Whether its selection may leave out a case that matches the pattern.
  [[nodiscard]] bool may_leave_out(const std::string& pattern) const;
  /// `run --level smoke --filter 'basics.*'`
  [[nodiscard]] std::string as_command() const;

  auto operator<=>(const Scope&) const = default;
};

Scope scope_of(const RunInfo& run);

/// What a run with a budget reached, such as `1500 of the 21345 cases of standard, 7%`. Empty for
/// any other, for a job as a whole, and before the run has ended.
std::string share_within_budget(const RunInfo& run);

/// Why the report does not cover its scope, whatever a policy allows; empty if it does. Beside a
/// failure, only problems and cases that did not run count. Each host of a job has its own gaps.
std::vector<std::string> gaps_of(const Report& report);

/// The same, followed by those of a job's hosts.
std::vector<std::string> gaps_with_hosts(const Report& report);

/// The first case that failed because of the environment, with its message; empty if none did.
std::string first_environment_failure(const Report& report);

/// How many case ids of each suite have a result.
std::map<std::string, int> ids_by_suite(const std::vector<CaseResult>& results);

/// Its results, including those that a large job only counted.
std::map<std::string, StatusCounts> counts_by_suite(const Report& report);

/// It has an entry for every status.
StatusCounts total_of(const std::map<std::string, StatusCounts>& suites);

/// Whether no case ran to an outcome that allows a pass.
bool checked_nothing(const StatusCounts& counts);

/// Of its devices. The slices of a GPU have one address.
ptrdiff_t cards_in(const BackendInfo& backend);

/// Whether the result shows that its devices compute.
bool proves_its_devices(const CaseResult& result, const BackendInfo& backend);

/// The selected devices that no result shows to compute.
std::vector<std::string> unproven_devices(const Report& report);

}  // namespace assay
