// A context and a communicator each take seconds on an accelerator. So groups are started before
// their turn, all at once, and are kept from one part of a run to the next.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "harness/supervisor/process/group.h"
#include "harness/supervisor/schedule/lanes.h"

namespace assay {

class GroupPool;

/// A group that remembers what it has run.
class PooledGroup {
 public:
  /// With `gets_ready`, the ranks make their contexts and connect while nobody waits for them.
  PooledGroup(GroupPool& pool, WorkItem shape, bool gets_ready);

  /// While an attempt is no result, it tries again with fresh processes, a few times.
  Attempt run(const WorkItem& item, bool is_repeat = false, const WorkItem* upcoming = nullptr);

  /// Before it waits for its next turn. A failure is a problem of the run, and ends its use.
  [[nodiscard]] bool release_memory();

  [[nodiscard]] const WorkItem& shape() const { return shape_; }
  [[nodiscard]] const std::vector<const WorkItem*>& history() const { return history_; }

 private:
  /// A failure to get ready counts against the first work item, if that would have met it alone.
  /// Otherwise it is a problem of the run, and the group starts again.
  Attempt try_once(const WorkItem& item, bool is_repeat, const WorkItem* upcoming);
  void restart();

  [[nodiscard]] bool connects() const {
    return shape_.ranks > 1 && !shape_.spec.needs.collective.empty();
  }

  GroupPool& pool_;
  WorkItem shape_;
  std::unique_ptr<Group> group_;
  bool is_getting_ready_;
  std::vector<const WorkItem*> history_;
};

/// Thread-safe, provided that no two threads use a device at once.
class GroupPool {
 public:
  /// A device is held by up to `processes_per_device` groups. With 0, none is ever kept.
  GroupPool(const GroupFactory& factory, int processes_per_device)
      : factory_(factory), processes_per_device_(processes_per_device) {}
  GroupPool(const GroupPool&) = delete;
  GroupPool& operator=(const GroupPool&) = delete;
  ~GroupPool() { clear(); }

  [[nodiscard]] bool starts_ahead() const { return processes_per_device_ > 1; }

  [[nodiscard]] bool keeps_groups() const { return processes_per_device_ > 0; }

  /// Starts a group for each lane that has none, while its devices have room.
  void start_ahead(const std::vector<Lane>& lanes);

  /// Whether take() would start none.
  bool has_group_for(const WorkItem& shape);

  /// One that is waiting, or else a fresh one.
  std::unique_ptr<PooledGroup> take(const WorkItem& shape);

  /// Ends waiting groups, if its devices would not have room for it otherwise.
  std::unique_ptr<PooledGroup> fresh(const WorkItem& shape);

  /// The group gives back the memory that it has cached, if others can share its devices.
  void keep(std::unique_ptr<PooledGroup> group);

  /// Failures of groups that no result shows. Call it while no group is in use.
  [[nodiscard]] const std::vector<std::string>& problems() const { return problems_; }

  /// Ends the groups that are waiting, side by side: a process takes long to give up a GPU.
  void clear();

 private:
  friend class PooledGroup;

  using Groups = std::list<std::unique_ptr<PooledGroup>>;

  /// The latest of the groups that fill one of the shape's devices, so that `room` is not free.
  Groups::iterator in_the_way(const WorkItem& shape, int room);
  void note_problem(const std::string& problem);
  Groups::iterator serving(const WorkItem& shape);
  [[nodiscard]] std::unique_ptr<PooledGroup> start(const WorkItem& shape);

  const GroupFactory& factory_;
  int processes_per_device_;
  std::mutex mutex_;
  std::vector<std::string> problems_;
  Groups waiting_;
};

}  // namespace assay
