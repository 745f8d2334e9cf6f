#include "harness/supervisor/schedule/repeats.h"

#include <algorithm>
#include <ranges>

#include "reports/base/text.h"
#include "reports/base/times.h"

namespace assay {
namespace {

/// Whether each work item up to `last` fails, as far as the group gets undisturbed.
std::vector<bool> replay(GroupPool& pool, const WorkItem& shape,
                         const std::vector<const WorkItem*>& history, size_t last,
                         const std::function<bool()>& is_late) {
  std::unique_ptr<PooledGroup> group;
  std::vector<bool> fails;
  while (fails.size() <= last && !is_late()) {
    if (!group) group = pool.fresh(shape);
    const auto attempt = group->run(*history[fails.size()], /*is_repeat=*/true);
    if (attempt.is_environmental()) break;
    fails.push_back(attempt.failed());
    if (attempt.needs_restart) break;
  }
  return fails;
}

Repetition repeat_alone(Repeater& repeater, const WorkItem& item, const Failed& first) {
  auto again = repeater.run(item);
  const auto is_other = [&] { return again.failed() && again.signature != first.signature; };
  if (is_other() && (again.is_environmental() || again.status == Status::kTimeout))
    again = repeater.run(item);
  if (!again.failed()) return {Recurrence::kNever};
  if (again.is_environmental() && !first.is_environmental)
    return {Recurrence::kDisturbed, again.message};
  return {is_other() ? Recurrence::kDifferently : Recurrence::kAlone, again.message};
}

/// An intermittent fault may take several tries to show again.
bool comes_back(Repeater& repeater, const WorkItem& item,
                const std::vector<std::string>& signature) {
  constexpr int kTries = 10;
  for (int tries = 0; tries < kTries; ++tries) {
    if (const auto again = repeater.run(item); again.failed()) return again.signature == signature;
  }
  return false;
}

}  // namespace

Attempt Repeater::run(const WorkItem& item) {
  if (!group_) group_ = pool_.fresh(shape_);
  auto attempt = group_->run(item, /*is_repeat=*/true);
  if (attempt.needs_restart) group_.reset();
  return attempt;
}

std::vector<Repetition> repeat(GroupPool& pool, const WorkItem& shape,
                               const std::vector<const WorkItem*>& history,
                               const std::vector<Failed>& failures,
                               const std::function<bool()>& is_late) {
  std::vector<Repetition> repetitions;
  size_t last_to_replay = 0;
  // Backwards, so that none runs after a failure that may have caused it.
  for (Repeater repeater(pool, shape); const auto& failed : std::views::reverse(failures)) {
    repetitions.push_back(repeat_alone(repeater, *history[failed.position], failed));
    if (repetitions.back().recurrence == Recurrence::kNever)
      last_to_replay = std::max(last_to_replay, failed.position);
  }
  std::ranges::reverse(repetitions);

  const auto fails = last_to_replay == 0 ? std::vector<bool>()
                                         : replay(pool, shape, history, last_to_replay, is_late);
  Repeater repeater(pool, shape);
  for (size_t i = 0; i < failures.size(); ++i) {
    const auto& [position, signature, is_environmental] = failures[i];
    auto& recurrence = repetitions[i].recurrence;
    if (recurrence != Recurrence::kNever) continue;
    const bool is_replayed = position > 0 && position < fails.size();
    if (is_replayed && fails[position]) {
      recurrence = Recurrence::kAfterHistory;
    } else if (!is_environmental && signature != std::vector<std::string>{kTimeout} &&
               comes_back(repeater, *history[position], signature)) {
      recurrence = Recurrence::kSometimes;
    } else if (position > 0 && !is_replayed) {
      recurrence = Recurrence::kUndecided;
    }
  }
  return repetitions;
}

void record(const Attempt& attempt, CaseResult& result) {
  result.status = attempt.status;
  result.seconds = attempt.seconds;
  result.checks = attempt.checks;
  result.margin = attempt.margin;
  result.message = attempt.message;
  result.warning.reset();
  result.hazard.reset();
  result.missing_operator.reset();
  if (attempt.status == Status::kPass && !attempt.hazard.empty()) result.hazard = attempt.hazard;
  if (attempt.status == Status::kPass && !attempt.warning.empty()) result.warning = attempt.warning;
  if (attempt.status == Status::kSkip && !attempt.missing_operator.empty())
    result.missing_operator = attempt.missing_operator;
  if (attempt.injected) result.injected = true;
  if (!attempt.host_fallbacks.empty()) result.host_fallbacks = attempt.host_fallbacks;
  if (!attempt.attention_kernels.empty()) result.attention_kernels = attempt.attention_kernels;
  if (result.call) {
    const bool was_checked = attempt.status != Status::kSkip && attempt.checks > 0;
    auto call = *result.call;
    call.bound = was_checked ? attempt.bound.value_or(Bound::kUnchecked) : Bound::kUnchecked;
    if (attempt.call_seconds) call.seconds = attempt.call_seconds;
    result.call = std::move(call);
  }
  if (!attempt.failed()) return;
  result.cause = attempt.is_environmental() ? Cause::kEnvironment : Cause::kUnknown;
  if (attempt.remedy == Remedy::kFixSoftware) result.cause = Cause::kStack;
  result.signature = attempt.signature;
  result.evidence = Evidence{
      .time = format_time(std::time(nullptr)),
      .parts = transformed(attempt.at_fault, [](const auto& name) { return PartInfo{name}; }),
      .action = attempt.remedy};
  // Of a large group, the ranks that failed or were stuck say the most.
  constexpr size_t kMostLogs = 16;
  auto& logs = result.ranks.emplace();
  for (const auto& end : attempt.ends) {
    const bool telling = end.failed() || end.is_stuck() || attempt.ends.size() <= kMostLogs;
    if (telling && logs.size() < kMostLogs) logs.push_back(end.log);
  }
  if (!attempt.tensors.empty()) result.tensors = attempt.tensors;
}

void record(const Repetition& repetition, CaseResult& result) {
  using enum Recurrence;
  const auto recurrence = repetition.recurrence;
  result.repeatable = recurrence == kAtOnce || recurrence == kAlone;
  result.recurred = recurrence == kAlone || recurrence == kDifferently ||
                    recurrence == kAfterHistory || recurrence == kSometimes;
  switch (recurrence) {
    case kAtOnce:
    case kAlone:
      return;
    case kDifferently:
      result.message +=
          "\nIn a fresh process it failed in another way:\n" + repetition.other_failure;
      return;
    case kAfterHistory:
      result.message +=
          "\nOrder-dependent: it passes in a fresh process, and fails again after the cases that "
          "preceded it.";
      return;
    case kUndecided:
      result.message +=
          "\nIt passes in a fresh process; the cases that preceded it could not be replayed.";
      return;
    case kDisturbed:
      result.message += "\nIt could not be repeated: " + first_line(repetition.other_failure);
      return;
    case kSometimes:
      result.status = Status::kFlaky;
      result.message += "\nIt then passed with the same inputs, and later failed again.";
      return;
    case kNever:
      result.status = Status::kFlaky;
      result.message += "\nIt then passed with the same inputs and preceding cases.";
      return;
  }
}

}  // namespace assay
