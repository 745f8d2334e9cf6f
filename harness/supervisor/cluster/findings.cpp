#include "harness/supervisor/cluster/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "harness/supervisor/schedule/repeats.h"
#include "reports/base/text.h"

namespace assay {

Findings::Findings(const std::vector<MemberDevice>& member_devices) {
  for (const auto& member_device : member_devices) {
    if (hosts_.empty() || hosts_.back() != member_device.host) hosts_.push_back(member_device.host);
  }
}

bool Findings::attribute_to_ranks(const CaseResult& failure, const Attempt& attempt) {
  const bool others_wait = std::ranges::any_of(
      attempt.ends, [](const RankEnd& end) { return end.is_stuck() && !end.collective().empty(); });
  std::map<std::string, CaseResult> at_fault;
  for (const auto& end : attempt.ends) {
    const bool hung = attempt.status == Status::kTimeout && end.is_stuck() &&
                      end.collective().empty() && (others_wait || end.log.stack.empty());
    if (end.crash.empty() && !hung) continue;
    auto& result = at_fault[end.host.value_or("")];
    result.devices.push_back(end.device);
    result.message =
        fmt::format("in {}, rank {} {}", failure.id, end.log.rank, hung ? "hung" : end.ending);
    result.status = hung ? Status::kTimeout : Status::kCrash;
  }
  // What brings down every host is the stack's doing.
  if (at_fault.empty() || (at_fault.size() == hosts_.size() && hosts_.size() > 1)) return false;
  for (const auto& [host, result] : at_fault) {
    results_.push_back({.id = "cluster.node",
                        .host = host,
                        .devices = result.devices,
                        .status = result.status,
                        .message = result.message,
                        .reproduce = failure.reproduce,
                        .cause = Cause::kUnknown,
                        .injected = failure.injected});
    std::erase(hosts_, host);
  }
  return true;
}

bool Findings::attribute_to_hosts(const FaultLocation& located, const CaseResult& failure,
                                  const std::string& how) {
  const CaseResult finding{.status = Status::kFail,
                           .reproduce = failure.reproduce,
                           .cause = Cause::kDevice,
                           .injected = failure.injected};
  const auto rounds = counted(static_cast<size_t>(located.rounds), "round");
  std::set<std::string> out;
  for (const size_t node : located.nodes) {
    auto& result = results_.emplace_back(finding);
    result.id = "cluster.node";
    result.host = hosts_[node];
    result.message =
        fmt::format("{} {} between {} and hosts that pass with each other ({} of pairwise tests)",
                    failure.id, how, hosts_[node], rounds);
    out.insert(hosts_[node]);
  }
  for (const auto& [a, b] : located.links) {
    auto& result = results_.emplace_back(finding);
    result.id = "cluster.link";
    result.devices = {hosts_[a], hosts_[b]};
    result.message =
        fmt::format("{} {} between {} and {}, which pass with others ({} of pairwise tests)",
                    failure.id, how, hosts_[a], hosts_[b], rounds);
    inconclusive_[hosts_[a]] = "its link to " + hosts_[b] + " is at fault";
    inconclusive_[hosts_[b]] = "its link to " + hosts_[a] + " is at fault";
    out.insert(hosts_[b]);
  }
  std::erase_if(hosts_, [&](const std::string& host) { return out.contains(host); });
  return !out.empty();
}

void Findings::mark_all_inconclusive(const CaseResult& failure) {
  for (const auto& host : hosts_)
    inconclusive_.emplace(host,
                          failure.id + " failed across hosts, and no one host was found at fault");
}

void Findings::add_failed_pair(NodePair pair, const CaseResult& whole, const Attempt& attempt) {
  const std::vector ends = {hosts_[pair.first], hosts_[pair.second]};
  results_.push_back({.id = whole.id, .devices = ends, .reproduce = whole.reproduce});
  record(attempt, results_.back());
  for (const auto& host : ends)
    inconclusive_.emplace(host,
                          fmt::format("{} failed between {} and {}", whole.id, ends[0], ends[1]));
}

void Findings::record_passes(const std::vector<MemberDevice>& member_devices, size_t passed) {
  if (passed == 0) return;
  const std::set<std::string> sound(hosts_.begin(), hosts_.end());
  for (const auto& member_device : member_devices) {
    if (!sound.contains(member_device.host) || inconclusive_.contains(member_device.host)) continue;
    if (results_.empty() || results_.back().host != member_device.host) {
      results_.push_back({.id = "cluster.node",
                          .host = member_device.host,
                          .status = Status::kPass,
                          .checks = static_cast<int64_t>(passed),
                          .message = "it passed " + counted(passed, "case") + " across hosts"});
    }
    results_.back().devices.push_back(member_device.label);
  }
}

void Findings::add_to(Report& job, const std::map<std::string, Report*>& hosts) const {
  for (const auto& result : results_)
    (result.host ? *hosts.at(*result.host) : job).cases.push_back(result);
  for (const auto& [host, reason] : inconclusive_) hosts.at(host)->run.problems.push_back(reason);
}

}  // namespace assay
