// Sorts work items by the group of ranks that can run them.
#pragma once

#include <vector>

#include "harness/supervisor/schedule/plan.h"

namespace assay {

/// Work items that one group runs, one after the other.
struct Lane {
  /// The group's devices and ranks, and the id of its one case if that needs its own processes.
  WorkItem shape;
  std::vector<const WorkItem*> items;
};

/// In the order of their first items. On accelerators, all items that want several devices in one
/// process share a lane, whose process holds up to 8 devices, so that a context is made once.
std::vector<Lane> lanes_of(const std::vector<const WorkItem*>& items, const BackendInfo& backend);

/// Whether a group that was started for one shape can run a lane of the other.
bool serves(const WorkItem& started_for, const WorkItem& shape);

}  // namespace assay
