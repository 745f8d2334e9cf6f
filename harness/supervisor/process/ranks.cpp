#include "harness/supervisor/process/ranks.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/platform/limits.h"
#include "reports/base/text.h"

namespace assay {
namespace {

constexpr Seconds kPeerGrace{2};
constexpr Seconds kPeerInterval{0.1};

/// A rank that has answered says itself what went wrong. What it printed may be mere warnings.
std::string shortage_of(const RankEnd& end) {
  if (end.answer && !end.failed()) return "";
  if (end.answer && end.answer->out_of_address_space) return shortage_of_memory();
  const bool ended_early = !end.answer || end.answer->status == Status::kCrash;
  return shortage_in((end.answer ? end.answer->message : "") + (ended_early ? end.log.output : ""));
}

}  // namespace

std::string RankEnd::collective() const {
  return log.stack.starts_with(kInCollective) ? first_line(log.stack).substr(kInCollective.size())
                                              : "";
}

LocalRanks::LocalRanks(const ForkServerClient& server, GroupConfig config, int count,
                       Seconds timeout, std::function<bool()> peer_failed)
    : timeout_(timeout), peer_failed_(std::move(peer_failed)), backend_(config.backend) {
  const auto store = memory_file("assay store");
  const auto devices_per_rank = std::ssize(config.devices) / config.ranks;
  for (const int end = config.rank + count; config.rank < end; ++config.rank) {
    const int device = config.devices.at(static_cast<size_t>(config.rank * devices_per_rank));
    blank_.push_back(
        {.device = fmt::format("{}:{}", config.backend, device), .log = {config.rank}});
    processes_.emplace_back(server, store).send(encode_message(Request{.run = config}));
  }
}

void LocalRanks::start(const Assignment& assignment) {
  for (auto& process : processes_) process.send(encode_message(assignment));
  if (!assignment.devices.empty())
    blank_.front().device = fmt::format("{}:{}", backend_, assignment.devices.front());
  is_getting_ready_ = assignment.id.empty();
  deadline_ = after(timeout_);
}

std::vector<RankEnd> LocalRanks::finish() {
  // Until now nobody has waited for them, or read what they print.
  if (is_getting_ready_) deadline_ = after(timeout_);
  auto ends = blank_;
  await(ends);
  const bool any_stuck = std::ranges::any_of(ends, &RankEnd::is_stuck);
  if (any_stuck) Process::collect_stacks(processes_);
  for (size_t i = 0; i < ends.size(); ++i) {
    auto& process = processes_[i];
    ends[i].log = {ends[i].log.rank, killing_signal(process.wait_status()), process.take_output(),
                   process.stack()};
    ends[i].shortage = shortage_of(ends[i]);
    ends[i].loading = process.loading();
  }
  // A library that cannot start a thread may abort or hang without a word.
  const auto is_silent = [](const RankEnd& end) {
    return end.shortage.empty() &&
           (!end.answer || (end.failed() && only_aborted(end.answer->signature)));
  };
  const auto shortage = std::ranges::any_of(ends, is_silent) ? shortage_of_threads() : "";
  for (auto& end : ends) {
    if (is_silent(end)) end.shortage = shortage;
  }
  return ends;
}

void LocalRanks::await(std::vector<RankEnd>& ends) {
  bool any_failed = false;
  for (bool waiting = true, in_time = true; waiting && in_time;) {
    in_time = Clock::now() < deadline_;
    Process::wait(processes_, peer_failed_ ? std::min(deadline_, after(kPeerInterval)) : deadline_);
    for (size_t i = 0; i < ends.size(); ++i) {
      auto& end = ends[i];
      auto& process = processes_[i];
      if (const auto line = process.take_message()) end.answer = decode_message<Outcome>(*line);
      if (process.ended()) {
        end.crash = crash_signature(process.wait_status());
        end.ending = describe_ending(process.wait_status());
      }
      if (end.failed() && !any_failed) end.failed_first = any_failed = true;
    }
    if (std::ranges::any_of(ends, &RankEnd::aborted) || (peer_failed_ && peer_failed_()))
      deadline_ = std::min(deadline_, after(kPeerGrace));
    waiting = std::ranges::any_of(ends, &RankEnd::is_stuck);
  }
}

}  // namespace assay
