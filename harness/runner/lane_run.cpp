#include "harness/runner/lane_run.h"

#include <algorithm>
#include <span>

namespace assay {

Attempt LaneRun::run(const Task& task, CaseResult result) {
  if (!group_) group_ = pool_.take(shape_);
  auto attempt = group_->run(task, /*is_repeat=*/terms_.expects_failures);
  record(attempt, result);
  bool retires = attempt.retire;
  bool is_urgent = false;
  if (attempt.failed()) {
    result.repeatable = false;
    const bool is_expected = terms_.expects_failures || (terms_.explain && terms_.explain(result));
    auto& open = open_.emplace_back(
        Open{&task, std::move(result), {group_->history().size() - 1, attempt.signature}});
    if (!is_expected) terms_.publish(task, open.result, /*settled=*/false);
    // What follows depends on these.
    is_urgent = terms_.options.fail_fast || task.spec.basic;
    if (is_expected && !retires) {
      const auto again = group_->run(task, /*is_repeat=*/true);
      retires = again.retire;
      open.is_steady = again.failed() && again.signature == attempt.signature;
      if (open.is_steady) {
        settle(open, {Recurrence::kAlone}, {});
        open_.pop_back();
        is_urgent = false;
      }
    }
  } else {
    terms_.publish(task, std::move(result), /*settled=*/true);
  }
  if (retires || is_urgent) repeat_in_a_fresh_group();
  return attempt;
}

std::unique_ptr<PooledGroup> LaneRun::finish() {
  if (!open_.empty()) repeat_in_a_fresh_group();
  return std::move(group_);
}

void LaneRun::abandon() {
  for (auto& open : std::exchange(open_, {})) {
    open.result.message += "\nThe run ended before the case could be repeated.";
    terms_.publish(*open.task, std::move(open.result), /*settled=*/true);
  }
}

void LaneRun::repeat_in_a_fresh_group() {
  const auto history = group_->history();
  const auto shape = group_->shape();
  group_.reset();
  std::vector<Failed> failures;
  std::ranges::transform(open_, std::back_inserter(failures), &Open::failed);
  const auto repetitions = repeat(pool_, shape, history, failures);
  for (size_t i = 0; i < open_.size(); ++i) settle(open_[i], repetitions[i], history);
  open_.clear();
}

void LaneRun::settle(Open& open, const Repetition& repetition,
                     const std::vector<const Task*>& history) const {
  auto& result = open.result;
  record(repetition, result);
  if (repetition.recurrence == Recurrence::kAfterHistory) {
    std::vector<const Task*> before;
    std::ranges::copy_if(std::span(history).first(open.failed.position + 1),
                         std::back_inserter(before), [&](const Task* task) {
                           return task->devices == open.task->devices &&
                                  (task == open.task || suite_of(task->spec.id) != "defects");
                         });
    result.reproduce = reproduce_command(before, terms_.backend, terms_.options);
  }
  if (repetition.recurrence == Recurrence::kAlone && !open.is_steady) {
    result.repeatable = false;
    result.message += "\nIt fails in a fresh process too, but not when it is run a second time.";
  }
  if (result.repeatable.value_or(false) && terms_.explain) {
    if (const auto defect = terms_.explain(result))
      attribute_to(*defect, terms_.options.strict, result);
  }
  terms_.publish(*open.task, std::move(result), /*settled=*/true);
}

}  // namespace assay
