#include "reports/fleet/outliers.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "reports/fingerprints.h"
#include "reports/fleet/speed.h"
#include "reports/host_list.h"
#include "reports/text.h"

namespace assay {
namespace {

using Members = std::vector<const Member*>;

void accuse(Survey& found, const Member& member, const char* kind, std::string message,
            std::vector<std::string> devices = {}) {
  found.outliers.push_back(
      {member.host, std::move(devices), kind, std::move(message), member.file});
}

/// The value that most hosts have. Of equally common ones, the greatest.
template <class Property>
auto usual(const Members& members, const Property& property) {
  std::map<decltype(property(*members.front())), std::set<std::string>, std::greater<>> hosts;
  for (const auto* member : members) hosts[property(*member)].insert(member->host);
  return std::ranges::max_element(hosts, {}, [](const auto& entry) { return entry.second.size(); })
      ->first;
}

/// A host that was checked less than most of its group has not been compared with it.
void compare_coverage(const Members& members, Survey& found) {
  const size_t tested = usual(members, [](const Member& member) { return member.tested; });
  for (const auto command : {Program::kRun, Program::kBench, Program::kBurn}) {
    Members reports;
    std::ranges::copy_if(members, std::back_inserter(reports), [&](const Member* member) {
      return member->scope.command == command && !member->scope.passive;
    });
    if (reports.empty()) continue;
    std::set<std::string> hosts;
    for (const auto* member : reports) hosts.insert(member->host);
    const bool is_usual = usual(members, [&](const Member& member) {
                            return hosts.contains(member.host) ? 0 : 1;
                          }) == 0;
    for (const auto* member : members) {
      if (is_usual && !hosts.contains(member->host))
        accuse(found, *member, "untested",
               fmt::format("no report of `assay {}`, where its like have one", name_of(command)));
    }
    const int waived = usual(reports, [](const Member& member) { return member.waived; });
    for (const auto* member : reports) {
      if (member->waived > waived)
        accuse(found, *member, "failure",
               fmt::format("{} waived, where its like have {}",
                           counted(static_cast<size_t>(member->waived), "failure"), waived));
    }
  }
  for (const auto* member : members) {
    if (member->tested < std::min(tested, member->devices))
      accuse(found, *member, "untested",
             fmt::format("{} tested, where its like test {}", counted(member->tested, "device"),
                         tested));
  }
}

/// A host is untested if at least half of its group were asked for more than it was.
void compare_scopes(const Members& members, size_t hosts, Survey& found) {
  std::map<std::string, Members> by_host;
  for (const auto* member : members) by_host[member->host].push_back(member);
  // Few hosts differ in what they were asked for.
  std::map<std::set<Scope>, size_t> kinds;
  const auto scopes_of = [](const Members& own) {
    std::set<Scope> scopes;
    for (const auto* member : own) scopes.insert(member->scope);
    return scopes;
  };
  for (const auto& [host, own] : by_host) ++kinds[scopes_of(own)];
  for (const auto& [host, own] : by_host) {
    for (const auto* member : own) {
      const auto is_lacking = [&](const Scope& other) {
        return other.command == member->scope.command &&
               std::ranges::none_of(own, [&](const Member* m) { return m->scope.includes(other); });
      };
      size_t ahead = 0;
      std::string example;
      for (const auto& [scopes, count] : kinds) {
        const auto lacking = std::ranges::find_if(scopes, is_lacking);
        if (lacking == scopes.end()) continue;
        ahead += count;
        if (example.empty()) example = lacking->as_command();
      }
      if (2 * ahead >= hosts)
        accuse(found, *member, "untested",
               fmt::format("it ran `{}`, where its like ran `{}`", member->scope.as_command(),
                           example));
    }
  }
}

/// A host may have been asked for the same, and yet have skipped a suite or lack a figure.
void compare_evidence(const Pool& pool, Survey& found) {
  std::set<std::string> named;
  for (const auto& outlier : found.outliers) named.insert(outlier.host);
  std::map<std::string, std::map<std::string, const Member*>> hosts;
  std::map<std::pair<std::string, std::string>, std::set<std::string_view>> holders;
  for (const auto& member : pool.members) {
    hosts[member.hardware].emplace(member.host, &member);
    for (const auto& suite : member.suites)
      holders[{member.hardware, "the " + suite + " suite"}].insert(member.host);
  }
  for (const auto& [key, rates] : pool.rates) {
    const auto threads = key.threads == 1 ? "" : fmt::format(" with {} threads", key.threads);
    auto& own = holders[{key.hardware, key.id + threads}];
    for (const auto& rate : rates) own.insert(pool.members[rate.member].host);
  }
  std::map<const Member*, std::vector<std::string>> lacks;
  for (const auto& [key, have] : holders) {
    const auto& all = hosts[key.first];
    if (2 * have.size() <= all.size()) continue;
    for (const auto& [host, member] : all) {
      if (!have.contains(host) && !named.contains(host)) lacks[member].push_back(key.second);
    }
  }
  for (const auto& [member, what] : lacks)
    accuse(found, *member, "untested",
           "it has no result of " + some_of(what, 4) + ", where its like do");
}

void compare_group(const std::string& hardware, const Members& members, Survey& found) {
  HardwareGroup group{.hardware = hardware, .devices = usual(members, [](const Member& member) {
                                              return member.devices;
                                            })};
  std::set<std::string> hosts;
  for (const auto* member : members) {
    hosts.insert(member->host);
    group.versions.insert(member->versions.begin(), member->versions.end());
  }
  group.hosts = hosts.size();
  const auto version_in = [](const Member& member, const std::string& part) {
    return member.versions.contains(part) ? member.versions.at(part) : "none";
  };
  for (auto& entry : group.versions)
    entry.second =
        usual(members, [&](const Member& member) { return version_in(member, entry.first); });
  for (const auto* member : members) {
    if (member->devices < group.devices)
      accuse(found, *member, "missing_devices",
             fmt::format("{} where its like have {}", counted(member->devices, "device"),
                         group.devices));
    std::vector<std::string> drift;
    for (const auto& [part, version] : group.versions) {
      if (const auto own = version_in(*member, part); own != version)
        drift.push_back(fmt::format("{} {} where its like have {}", part, own, version));
    }
    if (!drift.empty()) accuse(found, *member, "version_drift", some_of(drift));
  }
  compare_coverage(members, found);
  compare_scopes(members, hosts.size(), found);
  found.groups.push_back(std::move(group));
}

/// A node that has lost all its accelerators runs on the processor, and would be a group of its
/// own.
void find_bare_nodes(const Pool& pool, Survey& found) {
  std::set<std::string> accelerated;
  for (const auto& member : pool.members) {
    if (member.has_accelerator) accelerated.insert(member.host);
  }
  std::map<std::string, Members> by_processor;
  for (const auto& member : pool.members) by_processor[member.processor].push_back(&member);
  for (const auto& [processor, members] : by_processor) {
    if (!usual(members, [&](const Member& member) { return accelerated.contains(member.host); }))
      continue;
    for (const auto* member : members) {
      if (!accelerated.contains(member->host))
        accuse(found, *member, "missing_devices",
               "no accelerator, where most nodes with its processor have some");
    }
  }
}

/// Domains count only where both names have one.
void find_silent(const Pool& pool, const std::vector<std::string>& expected, Survey& found) {
  std::set<std::string> heard;
  for (const auto& outlier : pool.outliers) heard.insert(lowercase(outlier.host));
  for (const auto& member : pool.members) heard.insert(lowercase(member.host));
  std::set<std::string> short_names;
  for (const auto& host : heard) short_names.insert(short_host_name(host));
  for (const auto& host : expected) {
    if (!heard.contains(lowercase(host)) && !heard.contains(short_host_name(host)) &&
        !short_names.contains(lowercase(host)))
      found.outliers.push_back({host, {}, "no_report", "it sent no report"});
  }
}

}  // namespace

Survey survey(const Pool& pool, const std::vector<std::string>& expected, double least_effect) {
  Survey found{.outliers = pool.outliers};
  std::map<std::string, Members> groups;
  const bool any_real = !std::ranges::all_of(pool.members, &Member::simulated);
  for (const auto& member : pool.members) {
    if (!member.hardware.empty()) groups[member.hardware].push_back(&member);
    if (member.simulated && any_real)
      accuse(found, member, "untested", "its devices were simulated");
  }
  for (const auto& [hardware, members] : groups) compare_group(hardware, members, found);
  find_bare_nodes(pool, found);
  compare_evidence(pool, found);
  find_slow(pool, least_effect, found);
  for (const auto& divergence : find_divergences(pool.fingerprints)) {
    accuse(found, pool.members[pool.fingerprint_members[divergence.index]], "fingerprint",
           divergence.message, {pool.fingerprints[divergence.index].device});
  }
  find_silent(pool, expected, found);
  // A node's reports of run, bench and burn would each say the same of its versions.
  std::set<std::tuple<std::string, std::vector<std::string>, std::string>> said;
  std::erase_if(found.outliers, [&](const Outlier& outlier) {
    return !said.emplace(outlier.host, outlier.devices, outlier.message).second;
  });
  std::ranges::stable_sort(found.outliers, {}, &Outlier::host);
  return found;
}

}  // namespace assay
