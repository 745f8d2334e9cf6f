#include "harness/supervisor/schedule/lane_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace assay {

Attempt LaneRun::run(const Task& task, CaseResult result) {
  if (!group_) group_ = pool_.take(shape_);
  auto attempt = group_->run(task, /*is_repeat=*/terms_.expects_failures);
  record(attempt, result);
  bool retires = attempt.retire;
  bool is_urgent = false;
  if (attempt.failed() && !attempt.is_no_result()) {
    result.repeatable = false;
    const bool is_expected = terms_.expects_failures || explain(result);
    auto& open = open_.emplace_back(
        Open{&task,
             std::move(result),
             {group_->history().size() - 1, attempt.signature, attempt.is_environmental()}});
    if (!is_expected) terms_.publish(task, open.result, /*settled=*/false);
    // What follows depends on these.
    is_urgent = terms_.options.fail_fast || task.spec.basic;
    if (is_expected && !retires) {
      const auto again = group_->run(task, /*is_repeat=*/true);
      retires = again.retire;
      const bool is_same = again.failed() && again.signature == attempt.signature;
      open.is_steady = is_same || again.is_environmental() || again.status == Status::kTimeout;
      if (is_same && !again.is_environmental()) {
        settle(open, {Recurrence::kAtOnce}, {});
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
    if (const auto explanation = explain(open.result); explanation && open.is_steady)
      leave_unconfirmed(*explanation, "the run ended first", open.result);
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

std::optional<Explanation> LaneRun::explain(const CaseResult& failure) const {
  if (!terms_.explain || failure.cause == Cause::kEnvironment) return std::nullopt;
  return terms_.explain(failure);
}

void LaneRun::leave_unconfirmed(const Explanation& explanation, std::string_view why,
                                CaseResult& failure) const {
  failure.message.insert(0, fmt::format("not confirmed: it looks like {}, but {}\n",
                                        explanation.defect == kBaselineDefect
                                            ? "a failure of the baseline"
                                            : "the known defect " + explanation.defect,
                                        why));
  if (terms_.options.strict) return;
  failure.status = Status::kNotRun;
  failure.cause.reset();
  failure.ranks.reset();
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
    result.reproduce = terms_.options.reproducer.command(before, terms_.backend);
  }
  if (repetition.recurrence == Recurrence::kAlone && !open.is_steady) {
    result.repeatable = false;
    result.message += "\nIt fails in a fresh process too, but not when it is run a second time.";
  }
  if (const auto explanation = explain(result)) {
    const bool is_repeatable = result.repeatable.value_or(false);
    if (is_repeatable && explanation->is_confirmed) {
      attribute_to(explanation->defect, terms_.options.strict, result);
    } else if (is_repeatable) {
      leave_unconfirmed(*explanation, "its reproduction was disturbed", result);
    } else if (repetition.recurrence == Recurrence::kDisturbed) {
      leave_unconfirmed(*explanation, "its repeat was disturbed", result);
    }
  }
  terms_.publish(*open.task, std::move(result), /*settled=*/true);
}

}  // namespace assay
