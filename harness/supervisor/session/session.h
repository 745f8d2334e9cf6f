// One machine's part in a run, from the probe to its results.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "harness/supervisor/session/acceptance.h"
#include "harness/supervisor/session/health_monitor.h"
#include "harness/supervisor/session/options.h"
#include "harness/supervisor/session/processor_load.h"
#include "reports/baseline/baseline.h"

namespace assay {

/// The problem of a run that its injected fault left untouched, and that so proves nothing.
constexpr const char* kNeverFired = "the injected fault was never triggered";

/// Adds kNeverFired if it applies.
void note_unfired_fault(Report& report);

/// Call the members in their order here. Any may throw BadInput, Incomplete or Interrupted, after
/// which conclude() still gives the results so far.
class Session {
 public:
  explicit Session(const RunOptions& options, bool in_job = false);

  /// Asks for the cases and probes the hardware. `server` must outlive the session.
  void prepare(const ForkServerClient& server);

  /// Tests only these of the selected devices.
  void narrow(const std::vector<int>& devices);

  /// Looks for Python, if a case or a plug-in needs it. check() does so too.
  void find_python();

  void begin_monitoring();
  using Tick = std::function<void(const std::string& status)>;
  /// In a job, it leaves the burn-in to the leader.
  void check(const Tick& tick);
  void end_monitoring();
  void conclude();

  /// Whether prepare() got as far as the cases, whatever became of the hardware.
  [[nodiscard]] bool has_cases() const { return !cases_.empty(); }
  /// This machine's execution of one of the command's stages, with its results going to `into`.
  [[nodiscard]] Execution execution(Report& into, Program stage) const;
  [[nodiscard]] bool is_acceptance() const { return report.run.command == Program::kAccept; }
  [[nodiscard]] Timetable timetable() const { return {start_, options_.cases.duration, in_job_}; }
  [[nodiscard]] const WorkerClient& worker() const;
  [[nodiscard]] const Target& target() const { return target_; }
  /// The selected cases, apart from the readings.
  [[nodiscard]] const std::vector<CaseSpec>& cases() const { return cases_; }
  [[nodiscard]] const std::vector<CaseSpec>& readings() const { return readings_; }
  /// How many results of readings conclude() will add.
  [[nodiscard]] size_t readings_due() const { return monitor_ ? monitor_->size() : 0; }
  [[nodiscard]] GroupFactory factory() const;

  Report report;

 private:
  [[nodiscard]] int parallelism(Program stage) const;
  void start_python();

  const RunOptions& options_;
  bool in_job_;
  std::optional<ProcessorLoad> processor_load_;  ///< Unless the devices were named.
  Clock::time_point start_ = Clock::now();
  Reproducer reproducer_;
  std::vector<Defect> listed_;
  std::optional<Baseline> baseline_;
  std::shared_ptr<std::atomic<int>> starts_ = std::make_shared<std::atomic<int>>();
  const ForkServerClient* server_ = nullptr;
  const ForkServerClient* python_server_ = nullptr;
  std::optional<WorkerClient> worker_;
  Target target_;
  std::vector<CaseSpec> cases_;
  std::vector<CaseSpec> readings_;
  std::optional<HealthMonitor> monitor_;
};

}  // namespace assay
