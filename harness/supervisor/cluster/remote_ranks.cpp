#include "harness/supervisor/cluster/remote_ranks.h"

#include <algorithm>

#include "harness/supervisor/process/interrupt.h"

namespace assay {
namespace {

/// A task enforces the deadline itself. This covers its ending earlier ranks and collecting stacks.
constexpr Seconds kAnswerPatience{60};

}  // namespace

RemoteRanks::RemoteRanks(Roster& roster, const std::vector<Seat>& seats, Batch batch,
                         Seconds timeout, const std::string& prefix)
    : roster_(roster), timeout_(timeout) {
  for (int& device : batch.devices) {
    const auto& seat = seats.at(static_cast<size_t>(device));
    ranks_[seat.task].push_back(seats_.size());
    seats_.push_back(&seat);
    device = seat.index;
  }
  batch.backends.clear();
  for (const auto& [task, ranks] : ranks_) {
    batch.rank = static_cast<int>(ranks.front());
    batch.meeting = roster.meeting_of(task, prefix);
    roster.mailbox().send_to_task(task, {.topic = Topic::kOpen,
                                         .number = static_cast<int>(ranks.size()),
                                         .batch = batch,
                                         .timeout = timeout.count()});
  }
}

void RemoteRanks::tell_all(const Letter& letter) const {
  for (const auto& [task, ranks] : ranks_) roster_.mailbox().send_to_task(task, letter);
}

void RemoteRanks::start(const Assignment& assignment) {
  tell_all({.topic = Topic::kNext, .assignment = assignment});
  deadline_ = after(timeout_ + kAnswerPatience);
}

bool RemoteRanks::take_ends(int task, std::vector<RankEnd>& ends, bool overdue) const {
  const std::scoped_lock lock(roster_.mutex);
  auto& member = roster_.member(task);
  const auto& ranks = ranks_.at(task);
  auto answers = std::exchange(member.ends, std::nullopt).value_or(std::vector<RankEnd>());
  if (answers.size() != ranks.size()) {
    if (overdue && member.lost.empty()) member.lost = "did not answer";
    if (member.lost.empty() && member.latest < Topic::kReport) return false;
    answers.assign(ranks.size(),
                   {.crash = kLostTask,
                    .ending = "was lost (its task " +
                              (member.lost.empty() ? "left the job" : member.lost) + ")"});
  }
  for (size_t i = 0; i < ranks.size(); ++i) {
    auto& end = ends[ranks[i]] = std::move(answers[i]);
    const auto& seat = *seats_[ranks[i]];
    end.host = seat.host;
    end.device = seat.label;
    end.log.rank = static_cast<int>(ranks[i]);
    if (end.failed() && end.answer) end.answer->message.insert(0, seat.host + ": ");
  }
  return true;
}

std::vector<RankEnd> RemoteRanks::finish() {
  std::vector<RankEnd> ends(seats_.size());
  auto waiting = ranks_;
  bool any_failed = false;
  bool hurried = false;
  while (true) {
    throw_if_interrupted();
    const bool overdue = Clock::now() > deadline_;
    std::erase_if(waiting, [&](const auto& entry) {
      if (!take_ends(entry.first, ends, overdue)) return false;
      const bool earlier = any_failed;
      for (const size_t rank : entry.second) {
        ends[rank].failed_first = ends[rank].failed_first && !earlier;
        any_failed = any_failed || ends[rank].failed();
      }
      return true;
    });
    if (waiting.empty()) return ends;
    if (std::ranges::any_of(ends, &RankEnd::broke_off) && !std::exchange(hurried, true))
      tell_all({Topic::kHurry});
    roster_.mailbox().wait();
  }
}

}  // namespace assay
