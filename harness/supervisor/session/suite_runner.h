// Runs cases on the groups of one pool, all at once or batch after batch.
#pragma once

#include <deque>
#include <vector>

#include "harness/supervisor/session/execution.h"

namespace assay {

class SuiteRunner {
 public:
  /// With `has_batches`, groups that are dear to start go on running from one batch to the next.
  explicit SuiteRunner(const Execution& execution, bool has_batches = false);

  /// Runs the basics, the reproductions of known defects, and then the rest, on the devices of the
  /// constructor's execution. Returns the work items, which line up with the report's cases and
  /// last as long as the runner.
  const std::vector<WorkItem>& run(const Execution& execution, const std::vector<CaseSpec>& cases);

  /// Whether a later batch finds the groups of the earlier ones, and not only the last of them.
  [[nodiscard]] bool keeps_all_groups() const { return has_batches_ && pool_.starts_ahead(); }

  /// Whether the case would run on groups that are running.
  bool has_groups_for(const Execution& execution, const CaseSpec& spec);

 private:
  bool has_batches_;
  GroupFactory factory_;
  std::deque<std::vector<WorkItem>> planned_;  ///< The groups' histories point into it.
  GroupPool pool_;
};

}  // namespace assay
