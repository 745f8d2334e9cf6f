#include "harness/supervisor/schedule/lane_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace assay {

Attempt LaneRun::run(const WorkItem& item, CaseResult result, const WorkItem* upcoming) {
  if (!group_) group_ = pool_.take(shape_);
  auto attempt = group_->run(item, /*is_repeat=*/settings_.expects_failures, upcoming);
  record(attempt, result);
  bool needs_restart = attempt.needs_restart;
  bool is_urgent = false;
  if (attempt.failed() && !attempt.is_no_result()) {
    result.repeatable = false;
    const bool is_expected = settings_.expects_failures || explain(result);
    auto& unsettled = unsettled_.emplace_back(
        Unsettled{&item,
                  std::move(result),
                  {group_->history().size() - 1, attempt.signature, attempt.is_environmental()}});
    if (!is_expected) settings_.publish(item, unsettled.result, /*settled=*/false);
    // What follows depends on these.
    is_urgent = settings_.options.fail_fast || item.spec.basic;
    if (is_expected && !needs_restart) {
      const auto again = group_->run(item, /*is_repeat=*/true);
      needs_restart = again.needs_restart;
      const bool is_same = again.failed() && again.signature == attempt.signature;
      unsettled.is_steady = is_same || again.is_environmental() || again.status == Status::kTimeout;
      if (is_same && !again.is_environmental()) {
        settle(unsettled, {Recurrence::kAtOnce}, {});
        unsettled_.pop_back();
        is_urgent = false;
      }
    }
  } else {
    settings_.publish(item, std::move(result), /*settled=*/true);
  }
  if (needs_restart || is_urgent) repeat_in_a_fresh_group();
  return attempt;
}

std::unique_ptr<PooledGroup> LaneRun::finish() {
  if (!unsettled_.empty()) repeat_in_a_fresh_group();
  return std::move(group_);
}

void LaneRun::abandon() {
  for (auto& unsettled : std::exchange(unsettled_, {})) {
    unsettled.result.message += "\nThe run ended before the case could be repeated.";
    if (const auto explanation = explain(unsettled.result); explanation && unsettled.is_steady)
      leave_unconfirmed(*explanation, "the run ended first", unsettled.result);
    settings_.publish(*unsettled.item, std::move(unsettled.result), /*settled=*/true);
  }
}

void LaneRun::repeat_in_a_fresh_group() {
  const auto history = group_->history();
  const auto shape = group_->shape();
  group_.reset();

  // The history may be as long as all the batches so far.
  const auto is_late = [&] {
    return std::ranges::all_of(unsettled_, [&](const Unsettled& unsettled) {
      return settings_.options.is_late(unsettled.item->spec);
    });
  };
  const auto repetitions =
      repeat(pool_, shape, history, transformed(unsettled_, &Unsettled::failed), is_late);
  for (size_t i = 0; i < unsettled_.size(); ++i) settle(unsettled_[i], repetitions[i], history);
  unsettled_.clear();
}

std::optional<Explanation> LaneRun::explain(const CaseResult& failure) const {
  if (!settings_.explain || failure.cause == Cause::kEnvironment) return std::nullopt;
  return settings_.explain(failure);
}

void LaneRun::leave_unconfirmed(const Explanation& explanation, std::string_view why,
                                CaseResult& failure) const {
  failure.message.insert(0, fmt::format("not confirmed: it looks like {}, but {}\n",
                                        explanation.defect == kBaselineDefect
                                            ? "a failure of the baseline"
                                            : "the known defect " + explanation.defect,
                                        why));
  if (settings_.options.strict) return;
  failure.status = Status::kNotRun;
  failure.cause.reset();
  failure.ranks.reset();
}

void LaneRun::settle(Unsettled& unsettled, const Repetition& repetition,
                     const std::vector<const WorkItem*>& history) const {
  auto& result = unsettled.result;
  record(repetition, result);
  if (repetition.recurrence == Recurrence::kAfterHistory) {
    std::vector<const WorkItem*> before;
    std::ranges::copy_if(std::span(history).first(unsettled.failed.position + 1),
                         std::back_inserter(before), [&](const WorkItem* item) {
                           return item->devices == unsettled.item->devices &&
                                  (item == unsettled.item || suite_of(item->spec.id) != "defects");
                         });
    result.reproduce = settings_.options.reproducer.command(before, settings_.backend);
  }
  if (repetition.recurrence == Recurrence::kAlone && !unsettled.is_steady) {
    result.repeatable = false;
    result.message += "\nIt fails in a fresh process too, but not when it is run a second time.";
  }
  if (const auto explanation = explain(result)) {
    const bool is_repeatable = result.repeatable.value_or(false);
    if (is_repeatable && explanation->is_confirmed) {
      attribute_to(explanation->defect, settings_.options.strict, result);
    } else if (is_repeatable) {
      leave_unconfirmed(*explanation,
                        "its reproduction was killed, or ran out of time or resources", result);
    } else if (repetition.recurrence == Recurrence::kDisturbed) {
      leave_unconfirmed(*explanation, "its repeat was killed, or ran out of time or resources",
                        result);
    }
  }
  settings_.publish(*unsettled.item, std::move(result), /*settled=*/true);
}

}  // namespace assay
