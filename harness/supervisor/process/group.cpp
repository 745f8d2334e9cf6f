#include "harness/supervisor/process/group.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "reports/base/text.h"

namespace assay {
namespace {

/// A case in Python may have to compile dozens of kernels first.
constexpr double kPythonTimeoutFactor = 3;

std::string who(const RankEnd& end) {
  return fmt::format("rank {} on {}", end.log.rank, qualified(end.host, end.device));
}

/// The stuck ranks by what they were doing, the fewest first: they are the likeliest cause.
std::vector<std::string> describe_stuck_ranks(const std::vector<RankEnd>& ends,
                                              const std::string& fate) {
  std::map<std::string, std::vector<std::string>> by_activity;
  for (const auto& end : ends) {
    if (!end.is_stuck()) continue;
    std::string activity = end.log.stack.empty() ? ", frozen" : ", in no collective";
    if (const auto name = end.collective(); !name.empty()) activity = ", waiting in " + name;
    by_activity[ends.size() > 1 ? activity : ""].push_back(who(end));
  }
  std::multimap<size_t, std::string> sorted;
  for (const auto& [activity, ranks] : by_activity)
    sorted.emplace(ranks.size(), fmt::format("{}{}{}", some_of(ranks), fate, activity));
  return transformed(sorted, [](const auto& entry) { return entry.second; });
}

/// Some wait for the group to form, and none has stalled outside a collective.
bool is_stuck_connecting(const std::vector<RankEnd>& ends) {
  const auto is_stuck_in = [&](std::string_view name) {
    return std::ranges::any_of(
        ends, [&](const RankEnd& end) { return end.is_stuck() && end.collective() == name; });
  };
  return is_stuck_in(kInRendezvous) && !is_stuck_in("");
}

void note_unloaded_plugin(const std::vector<RankEnd>& ends, Attempt& attempt) {
  const auto end = std::ranges::find_if(ends, std::not_fn(&std::string::empty), &RankEnd::loading);
  if (end == ends.end()) return;
  const auto& output = end->log.output;
  attempt.signature.emplace_back(kNoPlugin);
  attempt.message.insert(0, fmt::format("--plugin {} did not load in {}{}{}\n", end->loading,
                                        who(*end), output.empty() ? "" : ": ", trimmed(output)));
}

}  // namespace

bool Attempt::shows(std::string_view sign) const { return contains(signature, sign); }

bool Attempt::is_environmental() const {
  // Only another process sends these signals, as the kernel's out-of-memory killer does SIGKILL.
  constexpr std::array<std::string_view, 11> kSigns = {
      kShortage, kOutOfMemory, kNoGroup, kNoTemporaryFolder, kLostTask, "SIGKILL",
      "SIGTERM", "SIGINT",     "SIGHUP", kNoPlugin,          kNoDevice};
  return std::ranges::find_first_of(signature, kSigns) != signature.end();
}

bool Attempt::is_no_result() const {
  return (shows(kShortage) || shows(kNoGroup) || shows(kNoPlugin) || shows(kNoDevice)) &&
         only_aborted(signature);
}

Attempt attempt_of(std::vector<RankEnd> ends, Seconds timeout) {
  Attempt attempt;
  // A crash comes first, then the first failure: what the other ranks say is mostly their echo.
  const auto crashed =
      std::ranges::find_if(ends, [](const RankEnd& end) { return !end.crash.empty(); });
  for (const auto& end : ends) {
    if (!end.crash.empty())
      attempt.fail(end.crash, fmt::format("{} {} before the case ended", who(end), end.ending));
  }
  const auto first =
      static_cast<size_t>(std::ranges::find_if(ends, &RankEnd::failed_first) - ends.begin());
  size_t skips = 0;
  for (size_t step = 0; step < ends.size(); ++step) {
    const auto& answer = ends[(first + step) % ends.size()].answer;
    if (!answer) continue;
    attempt.merge(*answer);
    skips += answer->status == Status::kSkip ? 1 : 0;
  }

  const bool any_stuck = std::ranges::any_of(ends, &RankEnd::is_stuck);
  if (attempt.failed()) {
    for (const auto& line : describe_stuck_ranks(ends, " had not finished"))
      attempt.message += '\n' + line;
  } else if (any_stuck) {
    for (const auto& line : describe_stuck_ranks(
             ends, fmt::format(" did not finish within the deadline of {:g} s", timeout.count())))
      attempt.fail(is_stuck_connecting(ends) ? kNoGroup : kTimeout, line);
    attempt.status = Status::kTimeout;
  } else if (skips > 0 && skips < ends.size()) {
    attempt.fail("partial skip", "only some ranks skipped the case: " + attempt.message);
  }
  if (crashed != ends.end()) {
    attempt.status = Status::kCrash;
    attempt.signature = {crashed->crash};
    if (crashed->collective() == kInRendezvous) attempt.signature.emplace_back(kNoGroup);
  }
  if (const auto needy =
          std::ranges::find_if(ends, std::not_fn(&std::string::empty), &RankEnd::shortage);
      needy != ends.end()) {
    attempt.needs_restart = true;
    attempt.signature.emplace_back(kShortage);
    attempt.message.insert(0, needy->shortage + '\n');
  }

  note_unloaded_plugin(ends, attempt);
  // Ranks that have all reached the end of the case are still in step, whatever they found there.
  const bool peers_may_differ = skips > 0 && skips < ends.size();
  attempt.needs_restart =
      attempt.needs_restart || crashed != ends.end() || any_stuck || peers_may_differ;
  attempt.ends = std::move(ends);
  return attempt;
}

GroupConfig config_of(const GroupConfig& common, const WorkItem& item) {
  auto config = common;
  config.devices = item.devices;
  config.ranks = item.ranks;
  config.shares_devices = item.shares_a_device();
  config.python = item.spec.needs.python;
  return config;
}

Group::Group(const GroupFactory& factory, const WorkItem& like)
    : timeout_(factory.timeout * (like.spec.needs.python ? kPythonTimeoutFactor : 1)),
      ranks_(factory.start(config_of(factory.common, like), timeout_)) {
  ++*factory.starts;
}

Attempt Group::run(const Assignment& assignment) {
  start(assignment);
  return finish();
}

void Group::start(const Assignment& assignment) {
  start_ = Clock::now();
  ranks_->start(assignment);
}

Attempt Group::finish() {
  auto attempt = attempt_of(ranks_->finish(), timeout_);
  attempt.seconds = Seconds(Clock::now() - start_).count();
  return attempt;
}

}  // namespace assay
