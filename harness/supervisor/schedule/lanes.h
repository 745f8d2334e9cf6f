// Sorts tasks by the group of ranks that can run them.
#pragma once

#include <vector>

#include "harness/supervisor/schedule/plan.h"

namespace assay {

/// Tasks that one group runs, one after the other.
struct Lane {
  /// The group's devices and ranks, and the id of its one case if that needs its own processes.
  Task shape;
  std::vector<const Task*> tasks;
};

/// In the order of their first tasks. Off the processor, all the tasks that want several devices in
/// one process are one lane, whose process holds up to 8 devices: a context is made once.
std::vector<Lane> lanes_of(const std::vector<const Task*>& tasks, const BackendInfo& backend);

/// Whether a group that was started for one shape can run a lane of the other.
bool serves(const Task& started_for, const Task& shape);

}  // namespace assay
