#include "harness/runner/triage.h"

#include <algorithm>
#include <ranges>

namespace assay {
namespace {

/// Whether each task up to `last` fails, as far as the group gets.
std::vector<bool> replay(GroupPool& pool, const Task& shape,
                         const std::vector<const Task*>& history, size_t last) {
  const auto group = pool.fresh(shape);
  std::vector<bool> fails;
  while (fails.size() <= last) {
    const auto attempt = group->run(*history[fails.size()], /*is_repeat=*/true);
    fails.push_back(attempt.failed());
    if (attempt.retire) break;
  }
  return fails;
}

/// Only another process sends these, as the kernel's out-of-memory killer does SIGKILL.
bool is_environmental(const std::vector<std::string>& signature) {
  constexpr std::array<std::string_view, 6> kSigns = {kOutOfMemory, kLostTask, "SIGKILL",
                                                      "SIGTERM",    "SIGINT",  "SIGHUP"};
  return std::ranges::find_first_of(signature, kSigns) != signature.end();
}

}  // namespace

std::vector<Repetition> repeat(GroupPool& pool, const Task& shape,
                               const std::vector<const Task*>& history,
                               const std::vector<Failed>& failures) {
  std::vector<Repetition> repetitions;
  std::unique_ptr<PooledGroup> group;
  size_t last_to_replay = 0;
  // Backwards, so that none runs after a failure that may have caused it.
  for (const auto& [position, signature] : std::views::reverse(failures)) {
    if (!group) group = pool.fresh(shape);
    const auto again = group->run(*history[position], /*is_repeat=*/true);
    if (again.retire) group.reset();
    if (!again.failed()) last_to_replay = std::max(last_to_replay, position);
    repetitions.push_back({!again.failed()                ? Recurrence::kNever
                           : again.signature == signature ? Recurrence::kAlone
                                                          : Recurrence::kDifferently,
                           again.message});
  }
  group.reset();
  std::ranges::reverse(repetitions);
  if (last_to_replay == 0) return repetitions;
  const auto fails = replay(pool, shape, history, last_to_replay);
  for (size_t i = 0; i < failures.size(); ++i) {
    const size_t position = failures[i].position;
    auto& recurrence = repetitions[i].recurrence;
    if (recurrence != Recurrence::kNever || position == 0) continue;
    if (position >= fails.size()) {
      recurrence = Recurrence::kUndecided;
    } else if (fails[position]) {
      recurrence = Recurrence::kAfterHistory;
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
  if (attempt.injected) result.injected = true;
  if (!attempt.host_fallbacks.empty()) result.host_fallbacks = attempt.host_fallbacks;
  if (!attempt.attention_kernels.empty()) result.attention_kernels = attempt.attention_kernels;
  if (!attempt.failed()) return;
  result.cause = is_environmental(attempt.signature) ? Cause::kEnvironment : Cause::kUnknown;
  result.signature = attempt.signature;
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
  result.repeatable = repetition.recurrence == Recurrence::kAlone;
  switch (repetition.recurrence) {
    case Recurrence::kAlone:
      return;
    case Recurrence::kDifferently:
      result.message +=
          "\nIn a fresh process it failed in another way:\n" + repetition.other_failure;
      return;
    case Recurrence::kAfterHistory:
      result.message +=
          "\nOrder-dependent: it passes in a fresh process, and fails again after the cases that "
          "preceded it.";
      return;
    case Recurrence::kUndecided:
      result.message +=
          "\nIt passes in a fresh process; the cases that preceded it could not be replayed.";
      return;
    case Recurrence::kNever:
      // A busy machine can miss a deadline once, so that alone does not accuse the device.
      if (result.cause == Cause::kUnknown && result.status != Status::kTimeout)
        result.cause = Cause::kDevice;
      result.status = Status::kFlaky;
      result.message += "\nIt then passed on the same inputs and history.";
      return;
  }
}

}  // namespace assay
