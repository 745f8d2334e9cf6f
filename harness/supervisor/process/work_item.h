// What a group of ranks is started for.
#pragma once

#include <algorithm>

#include "harness/protocol/messages.h"

namespace assay {

/// One case on one set of devices. It becomes one result.
struct WorkItem {
  CaseSpec spec;
  std::vector<int> devices;
  int ranks = 1;
  std::string skip_reason;  ///< Empty if it can run.

  /// Its process forks the ranks, and so must not have touched a device.
  [[nodiscard]] bool forks_its_ranks() const {
    return spec.needs.own_process && ranks == 1 && !spec.needs.collective.empty();
  }

  /// Its process does nothing else, and so stays fit for the next such case.
  [[nodiscard]] bool only_forks_its_ranks() const {
    return forks_its_ranks() && spec.needs.takes_running_ranks;
  }

  /// Ranks that share devices have them in turn, from the first again.
  [[nodiscard]] std::vector<int> distinct_devices() const {
    return {devices.begin(), std::find(devices.begin() + 1, devices.end(), devices.front())};
  }
  [[nodiscard]] bool shares_a_device() const { return distinct_devices() != devices; }
};

}  // namespace assay
