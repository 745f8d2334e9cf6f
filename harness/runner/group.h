// The ranks that run a batch of cases together.
#pragma once

#include <vector>

#include "harness/protocol/messages.h"
#include "harness/runner/plan.h"
#include "harness/runner/process.h"

namespace assay {

/// What it takes to start a group.
struct Launcher {
  const WorkerHost& host;
  Batch common;  ///< The part that is the same for every batch.
  Seconds timeout;
};

/// One case, run once by a whole group.
struct Attempt : Outcome {
  double seconds = 0;
  std::vector<RankLog> logs;  ///< Only for a failure.

  [[nodiscard]] bool failed() const { return is_failure(status); }
};

/// The batch of tasks that share their devices and ranks.
Batch batch_of(const Batch& common, const std::vector<const Task*>& tasks);

/// The ranks start each case together, on the supervisor's word. So a crash, a hang or a line of
/// output always belongs to one known case.
class Group {
 public:
  Group(const Launcher& launcher, const std::vector<const Task*>& tasks);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group() { Process::kill(ranks_); }

  /// Runs the next task. If the attempt says `retire`, the group must not be used again.
  Attempt run_next();

 private:
  using Answers = std::vector<std::optional<Outcome>>;

  /// Waits until every rank has answered or ended, or time is up. Returns the first rank to fail.
  std::optional<size_t> await(Answers& answers);
  Attempt conclude(const Answers& answers, std::optional<size_t> first_to_fail);
  [[nodiscard]] std::string who(size_t rank) const;

  Seconds timeout_;
  std::vector<std::string> labels_;
  std::vector<Process> ranks_;
};

}  // namespace assay
