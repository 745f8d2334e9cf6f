#include "harness/runner/group.h"

#include <fmt/format.h>

#include <algorithm>

namespace assay {
namespace {

/// How long the other ranks may go on once one has failed. They may be waiting for it in a
/// collective that it will never join.
constexpr Seconds kPeerGrace{2};

}  // namespace

Batch batch_of(const Batch& common, const std::vector<const Task*>& tasks) {
  auto batch = common;
  batch.devices = tasks.front()->devices;
  batch.ranks = tasks.front()->ranks;
  for (const auto* task : tasks) batch.ids.push_back(task->spec.id);
  return batch;
}

Group::Group(const Launcher& launcher, const std::vector<const Task*>& tasks)
    : timeout_(launcher.timeout) {
  auto batch = batch_of(launcher.common, tasks);
  const auto store = memory_file("assay store");
  const auto devices_per_rank = std::ssize(batch.devices) / batch.ranks;
  for (batch.rank = 0; batch.rank < batch.ranks; ++batch.rank) {
    const int device = batch.devices.at(static_cast<size_t>(batch.rank * devices_per_rank));
    labels_.push_back(fmt::format("{}:{}", batch.backend, device));
    ranks_.emplace_back(launcher.host, store).send(encode_message(Request{.run = batch}));
  }
}

Attempt Group::run_next() {
  const auto start = Clock::now();
  for (auto& rank : ranks_) rank.send("");
  Answers answers(ranks_.size());
  const auto first_to_fail = await(answers);
  const Seconds elapsed = Clock::now() - start;

  auto attempt = conclude(answers, first_to_fail);
  attempt.seconds = elapsed.count();
  for (size_t rank = 0; rank < ranks_.size(); ++rank) {
    auto& process = ranks_[rank];
    RankLog log{static_cast<int>(rank), process.signal_name(), process.take_output()};
    if (!attempt.failed()) continue;
    log.stack = process.stack();
    attempt.logs.push_back(std::move(log));
  }
  return attempt;
}

std::optional<size_t> Group::await(Answers& answers) {
  auto deadline = after(timeout_);
  std::optional<size_t> first_to_fail;
  for (bool waiting = true, in_time = true; waiting && in_time;) {
    in_time = Process::wait(ranks_, deadline);
    waiting = false;
    for (size_t rank = 0; rank < ranks_.size(); ++rank) {
      auto& answer = answers[rank];
      if (const auto line = ranks_[rank].take_message()) answer = decode_message<Outcome>(*line);
      const bool failed = ranks_[rank].ended() || (answer && is_failure(answer->status));
      if (failed && !first_to_fail) {
        first_to_fail = rank;
        deadline = std::min(deadline, after(kPeerGrace));
      }
      waiting = waiting || (!answer && !ranks_[rank].ended());
    }
  }
  return first_to_fail;
}

Attempt Group::conclude(const Answers& answers, std::optional<size_t> first_to_fail) {
  Attempt attempt;
  std::vector<std::string> crashes;
  std::vector<size_t> stuck;
  // A crash comes first, then the first failure: what the other ranks say is mostly their echo.
  for (size_t rank = 0; rank < ranks_.size(); ++rank) {
    const auto& process = ranks_[rank];
    if (process.ended()) {
      crashes.push_back(process.crash_signature());
      attempt.fail(crashes.back(),
                   fmt::format("{} {} before the case ended", who(rank), process.ending()));
    } else if (!answers[rank]) {
      stuck.push_back(rank);
    }
  }
  size_t skips = 0;
  for (size_t step = 0; step < ranks_.size(); ++step) {
    const auto& answer = answers[(first_to_fail.value_or(0) + step) % ranks_.size()];
    if (!answer) continue;
    attempt.merge(*answer);
    skips += answer->status == Status::kSkip ? 1 : 0;
  }

  if (!crashes.empty()) {
    attempt.status = Status::kCrash;
    attempt.signature = {crashes.front()};
  } else if (!first_to_fail && !stuck.empty()) {
    for (const size_t rank : stuck) {
      attempt.fail("timeout", fmt::format("{} did not finish within the deadline of {:g} s",
                                          who(rank), timeout_.count()));
    }
    attempt.status = Status::kTimeout;
  } else if (!first_to_fail && skips > 0 && skips < ranks_.size()) {
    attempt.fail("partial skip", "only some ranks skipped the case: " + attempt.message);
  }
  if (!stuck.empty()) Process::collect_stacks(ranks_);
  const bool peers_may_differ = attempt.failed() && ranks_.size() > 1;
  attempt.retire = attempt.retire || !crashes.empty() || !stuck.empty() || peers_may_differ;
  return attempt;
}

std::string Group::who(size_t rank) const {
  return fmt::format("rank {} on {}", rank, labels_[rank]);
}

}  // namespace assay
