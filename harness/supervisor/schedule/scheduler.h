// Runs lanes of work items in parallel, so that no two use a device at once.
#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "harness/supervisor/schedule/lane_run.h"

namespace assay {

class Scheduler {
 public:
  /// Called ten times a second on the caller's thread, while no result changes. It may throw to
  /// end the run.
  using Tick = std::function<void()>;
  using Wanted = std::function<bool(const WorkItem&)>;

  /// `results` lines up with `items`. Both must outlive the pool's groups.
  Scheduler(GroupPool& pool, const BackendInfo& backend, const ScheduleOptions& options,
            const std::vector<WorkItem>& items, std::vector<CaseResult>& results);

  /// Has the pool start the groups that run() will want for these work items.
  void start_ahead(const Wanted& wanted) { pool_.start_ahead(lanes(wanted)); }

  /// Runs the items that `wanted` picks and that are still `not_run`. With `keeps_groups`, the pool
  /// gets their groups back. Passes on Interrupted and Incomplete, once every thread has stopped.
  void run(const Wanted& wanted, bool keeps_groups, const Tick& tick);

  /// From now on, the failures that this explains are `known`.
  void explain_with(Explain explain) { settings_.explain = std::move(explain); }

  /// For the reproductions of defects.
  void expect_failures() { settings_.expects_failures = true; }

  /// Sees the first attempt of every work item, while no other result changes.
  using Observer = std::function<void(const WorkItem&, const Attempt&)>;
  void observe(Observer observer) { observer_ = std::move(observer); }

 private:
  [[nodiscard]] CaseResult& result_of(const WorkItem& item) const {
    return results_[static_cast<size_t>(&item - items_.data())];
  }
  std::vector<Lane> lanes(const Wanted& wanted);
  void enqueue(const Lane& lane);
  void work(bool keeps_groups);
  /// What no other lane may use while the lane runs.
  [[nodiscard]] std::vector<int> claims(const Lane& lane) const;
  /// Waits for a lane whose devices are free, and claims them. Nothing when none is left.
  std::optional<Lane> claim_lane();
  void release(const Lane& lane);
  std::unique_ptr<PooledGroup> run_lane(const Lane& lane, std::unique_ptr<PooledGroup> group);
  void publish(const WorkItem& item, CaseResult result, bool settled);
  bool held_back(const WorkItem& item);
  bool is_too_late(const WorkItem& item);

  GroupPool& pool_;
  const BackendInfo& backend_;
  const std::vector<WorkItem>& items_;
  std::vector<CaseResult>& results_;
  LaneRun::Settings settings_;
  Observer observer_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Lane> queue_;
  std::set<int> busy_devices_;
  std::vector<const WorkItem*> failed_basics_;
  std::set<std::string> failed_ids_;
  /// By devices, and by whether the cases are Python.
  std::map<std::pair<std::vector<int>, bool>, int> timeouts_;
  std::map<std::vector<int>, int> without_result_;
  int running_ = 0;
  std::atomic<bool> stopping_ = false;
  std::exception_ptr error_;
};

}  // namespace assay
