// Runs the work items of one lane, and turns their attempts into results.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/supervisor/schedule/known_defects.h"
#include "harness/supervisor/schedule/plan.h"
#include "harness/supervisor/schedule/repeats.h"

namespace assay {

struct ScheduleOptions {
  Reproducer reproducer;
  int parallelism = 1;  ///< How many groups run at once.
  bool fail_fast = false;
  bool strict = false;  ///< A known defect counts as a failure.
  /// After it, only a case that has failed on other devices still starts.
  std::optional<Clock::time_point> deadline;
  std::function<bool(const CaseSpec&)> ignores_deadline;  ///< Null if none does.

  [[nodiscard]] bool is_late(const CaseSpec& spec) const {
    return deadline && Clock::now() >= *deadline && !(ignores_deadline && ignores_deadline(spec));
  }
};

/// The message of a result that is `not_run` because of the deadline.
constexpr const char* kOutOfTime = "it did not fit the time";

using Explain = std::function<std::optional<Explanation>(const CaseResult&)>;

/// A failure that is expected is repeated at once in its own group, which costs no start. The
/// others wait for the end of the lane or of their group, and are then repeated together.
class LaneRun {
 public:
  struct Settings {
    const ScheduleOptions& options;
    std::string backend;
    Explain explain;
    bool expects_failures = false;  ///< The work items are reproductions of defects.
    /// Takes each work item's result: once as `settled`, and a failure perhaps once before that.
    std::function<void(const WorkItem&, CaseResult, bool settled)> publish;
  };

  /// Without a `group` to go on with, it takes one from the pool.
  LaneRun(GroupPool& pool, const WorkItem& shape, const Settings& settings,
          std::unique_ptr<PooledGroup> group)
      : pool_(pool), shape_(shape), settings_(settings), group_(std::move(group)) {}

  /// `result` is the work item's result so far. Returns its first attempt.
  Attempt run(const WorkItem& item, CaseResult result, const WorkItem* upcoming);

  /// Settles the failures that wait. Returns the group if it is still fit for use.
  std::unique_ptr<PooledGroup> finish();

  /// Publishes them as they are, when the run is cut short.
  void abandon();

 private:
  struct Unsettled {
    const WorkItem* item;
    CaseResult result;
    Failed failed;
    bool is_steady = true;  ///< No repeat has gone another way.
  };

  void settle(Unsettled& unsettled, const Repetition& repetition,
              const std::vector<const WorkItem*>& history) const;
  void repeat_in_a_fresh_group();
  [[nodiscard]] std::optional<Explanation> explain(const CaseResult& failure) const;
  /// Such a failure is neither known nor new, so the case counts as not run.
  void leave_unconfirmed(const Explanation& explanation, std::string_view why,
                         CaseResult& failure) const;

  GroupPool& pool_;
  const WorkItem& shape_;
  const Settings& settings_;
  std::unique_ptr<PooledGroup> group_;
  std::vector<Unsettled> unsettled_;
};

}  // namespace assay
