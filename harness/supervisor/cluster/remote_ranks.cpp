#include "harness/supervisor/cluster/remote_ranks.h"

#include <algorithm>

#include "harness/supervisor/process/interrupt.h"

namespace assay {
namespace {

/// A task enforces the deadline itself. This covers its ending earlier ranks and collecting stacks.
constexpr Seconds kAnswerPatience{60};

}  // namespace

RemoteRanks::RemoteRanks(Membership& membership, const std::vector<MemberDevice>& member_devices,
                         GroupConfig config, Seconds timeout, const std::string& prefix)
    : membership_(membership), timeout_(timeout) {
  for (int& device : config.devices) {
    const auto& member_device = member_devices.at(static_cast<size_t>(device));
    ranks_[member_device.task].push_back(member_devices_.size());
    member_devices_.push_back(&member_device);
    device = member_device.index;
  }
  config.backends.clear();
  for (const auto& [task, ranks] : ranks_) {
    config.rank = static_cast<int>(ranks.front());
    config.meeting = membership.store_location_of(task, prefix);
    membership.channel().send_to_task(task, {.type = MessageType::kOpen,
                                             .number = static_cast<int>(ranks.size()),
                                             .config = config,
                                             .timeout = timeout.count()});
  }
}

void RemoteRanks::send_to_all(const ControlMessage& message) const {
  for (const auto& [task, ranks] : ranks_) membership_.channel().send_to_task(task, message);
}

void RemoteRanks::start(const Assignment& assignment) {
  send_to_all({.type = MessageType::kNext, .assignment = assignment});
  deadline_ = after(timeout_ + kAnswerPatience);
}

bool RemoteRanks::take_ends(int task, std::vector<RankEnd>& ends, bool overdue) const {
  const std::scoped_lock lock(membership_.mutex);
  auto& member = membership_.member(task);
  const auto& ranks = ranks_.at(task);
  auto answers = std::exchange(member.ends, std::nullopt).value_or(std::vector<RankEnd>());
  if (answers.size() != ranks.size()) {
    if (overdue && member.lost.empty()) member.lost = "did not answer";
    if (member.lost.empty() && member.latest < MessageType::kReport) return false;
    answers.assign(ranks.size(),
                   {.crash = kLostTask,
                    .ending = "was lost (its task " +
                              (member.lost.empty() ? "left the job" : member.lost) + ")"});
  }
  for (size_t i = 0; i < ranks.size(); ++i) {
    auto& end = ends[ranks[i]] = std::move(answers[i]);
    const auto& member_device = *member_devices_[ranks[i]];
    end.host = member_device.host;
    end.device = member_device.label;
    end.log.rank = static_cast<int>(ranks[i]);
    if (end.failed() && end.answer) end.answer->message.insert(0, member_device.host + ": ");
  }
  return true;
}

std::vector<RankEnd> RemoteRanks::finish() {
  std::vector<RankEnd> ends(member_devices_.size());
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
    if (std::ranges::any_of(ends, &RankEnd::aborted) && !std::exchange(hurried, true))
      send_to_all({MessageType::kPeerFailed});
    membership_.channel().wait();
  }
}

}  // namespace assay
