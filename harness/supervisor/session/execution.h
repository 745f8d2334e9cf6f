// One command's cases on one set of devices: a machine's, or a whole job's.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/supervisor/process/worker_client.h"
#include "harness/supervisor/schedule/known_defects.h"
#include "harness/supervisor/schedule/scheduler.h"

namespace assay {

struct Execution {
  const WorkerClient& worker;
  const std::vector<Defect>& listed;
  GroupFactory factory;
  Target target;
  CaseOptions options;
  ScheduleOptions schedule;
  Report& report;  ///< Has no cases yet. It takes the results, also if the execution is cut short.
  /// Called often, while no result changes, with a line for the progress or none. It may throw.
  std::function<void(const std::string& status)> tick;
  Scheduler::Observer observer;
  std::function<bool(const CaseResult&)> is_in_baseline;  ///< Null without one.

  /// The same, with its results going elsewhere.
  [[nodiscard]] Execution into(Report& other) const {
    return {worker,   listed, factory, target,   options,
            schedule, other,  tick,    observer, is_in_baseline};
  }

  [[nodiscard]] bool spans_hosts() const { return schedule.reproducer.spans_hosts; }
  [[nodiscard]] const std::string& torch_version() const {
    return worker.description().torch.version;
  }
};

/// Measures one device at a time, and fails those that are clearly slower than their siblings.
void run_benchmarks(Execution execution, const std::vector<CaseSpec>& cases);

/// Loads all devices at once, in rotation, for the duration.
void run_burn_in(const Execution& execution, const std::vector<CaseSpec>& cases);

/// Whichever of them the command asks for.
void execute(const Execution& execution, const std::vector<CaseSpec>& cases);

}  // namespace assay
