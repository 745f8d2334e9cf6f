// Keeps the reports in --out true to a run while it lasts.
#pragma once

#include <optional>

#include "harness/supervisor/process/process.h"
#include "reports/formats/report_folder.h"
#include "reports/policy/policy.h"

namespace assay {

class Recorder {
 public:
  /// Reads the policy, if one is named, and then takes over the folder. Throws BadInput and
  /// Incomplete.
  Recorder(const std::filesystem::path& out, const std::filesystem::path& policy);

  [[nodiscard]] bool is_due() const { return Clock::now() >= next_snapshot_; }

  /// Saves what a SIGKILL would leave. However large the report, that takes a fiftieth of the time.
  /// Throws Incomplete.
  void snapshot(Report& report);

  /// Applies the policy and saves. A failure to save becomes a problem of the report.
  void finish(Report& report) const;

  /// For a command that turned out to be wrong.
  void restore() const { folder_.restore(); }

  [[nodiscard]] const std::optional<Policy>& policy() const { return policy_; }

 private:
  [[nodiscard]] double elapsed() const { return Seconds(Clock::now() - start_).count(); }

  std::optional<Policy> policy_;
  ReportFolder folder_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_snapshot_;
};

}  // namespace assay
