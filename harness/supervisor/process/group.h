// The ranks that run cases together.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "harness/supervisor/process/ranks.h"
#include "harness/supervisor/process/work_item.h"

namespace assay {

/// What it takes to start a group.
struct GroupFactory {
  std::function<std::unique_ptr<Ranks>(const GroupConfig&, Seconds timeout)> start;
  GroupConfig common;  ///< The part that is the same for every group.
  Seconds timeout;
  std::shared_ptr<std::atomic<int>> starts = std::make_shared<std::atomic<int>>();
};

/// One case, run once by a whole group.
struct Attempt : Outcome {
  double seconds = 0;
  std::vector<RankEnd> ends;

  [[nodiscard]] bool failed() const { return is_failure(status); }

  /// Whether its signature has this entry, such as kShortage.
  [[nodiscard]] bool shows(std::string_view sign) const;

  /// It failed for want of a resource, or because a process was killed from outside.
  [[nodiscard]] bool is_environmental() const;

  /// The group could not start or the host ran out of something, and no check had failed by then.
  [[nodiscard]] bool is_no_result() const;
};

/// What these ranks' ends amount to.
Attempt attempt_of(std::vector<RankEnd> ends, Seconds timeout);

/// The configuration of a group with the work item's devices and ranks.
GroupConfig config_of(const GroupConfig& common, const WorkItem& item);

/// The ranks start each case together, on the supervisor's word. So a crash, a hang or a line of
/// output always belongs to one known case.
class Group {
 public:
  /// With the devices and ranks of `like`.
  Group(const GroupFactory& factory, const WorkItem& like);

  /// If the attempt says `needs_restart`, the group must not be used again.
  Attempt run(const Assignment& assignment);

  /// The same in two halves, so that several groups can work at once.
  void start(const Assignment& assignment);
  Attempt finish();

 private:
  Seconds timeout_;
  std::unique_ptr<Ranks> ranks_;
  Clock::time_point start_;
};

}  // namespace assay
