// Places cases on devices.
#pragma once

#include <string>
#include <vector>

#include "harness/platform/devices.h"
#include "harness/protocol/messages.h"
#include "harness/supervisor/session/options.h"

namespace assay {

/// One case on one set of devices. It becomes one result.
struct Task {
  CaseSpec spec;
  std::vector<int> devices;
  int ranks = 1;
  std::string skip_reason;  ///< Empty if it can run.

  /// Its process forks the ranks, and so must not have touched a device.
  [[nodiscard]] bool forks_its_ranks() const {
    return spec.needs.own_process && ranks == 1 && !spec.needs.collective.empty();
  }
};

bool shares_a_device(const Task& task);

/// A case runs on every selected device: once per disjoint set of as many as it needs, with a last
/// set that overlaps if they do not divide evenly. On logical devices it runs once.
std::vector<Task> plan(const std::vector<CaseSpec>& cases, const Target& target,
                       const std::string& torch_version);

/// The results of tasks before they have run: `skip` or `not_run`.
std::vector<CaseResult> initial_results(const std::vector<Task>& tasks, const BackendInfo& backend,
                                        const Options& options);

/// The command that runs `tasks`, which share their devices, in one process and in this order.
std::string reproduce_command(const std::vector<const Task*>& tasks, const std::string& backend,
                              const Options& options);

}  // namespace assay
