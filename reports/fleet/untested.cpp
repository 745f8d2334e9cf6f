// Finds the hosts that were checked less than comparable ones.
#include <fmt/format.h>

#include "reports/base/text.h"
#include "reports/fleet/comparisons.h"

namespace assay {
namespace {

/// A host that was checked less than most of its group has not been compared with it.
void compare_coverage(const Members& members, FleetAnalysis& found) {
  const size_t tested = usual(members, [](const Member& member) { return member.tested->size(); });
  for (const auto command : kStages) {
    Members reports;
    std::ranges::copy_if(members, std::back_inserter(reports), [&](const Member* member) {
      return has_stage(member->scope.command, command) && !member->scope.passive;
    });
    if (reports.empty()) continue;
    std::set<std::string_view> hosts;
    for (const auto* member : reports) hosts.insert(member->host);
    const bool is_usual = usual(members, [&](const Member& member) {
                            return hosts.contains(member.host) ? 0 : 1;
                          }) == 0;
    for (const auto* member : members) {
      if (is_usual && !hosts.contains(member->host))
        add_outlier(found, *member, "untested",
                    fmt::format("no report of `assay {}`, where comparable nodes have one",
                                name_of(command)));
    }
    const int waived = usual(reports, [](const Member& member) { return member.waived; });
    for (const auto* member : reports) {
      if (member->waived > waived)
        add_outlier(found, *member, "failure",
                    fmt::format("{} waived, where comparable nodes have {}",
                                counted(static_cast<size_t>(member->waived), "failure"), waived));
    }
  }
  for (const auto* member : members) {
    if (member->tested->size() < std::min(tested, member->devices))
      add_outlier(found, *member, "untested",
                  fmt::format("{} tested, where comparable nodes test {}",
                              counted(member->tested->size(), "device"), tested));
  }
}

using Scopes = std::set<Scope>;

/// A scope of the command that `theirs` has and `own` does not include; null if there is none.
const Scope* first_beyond(const Scopes& theirs, const Scopes& own, Program command) {
  const auto found = std::ranges::find_if(theirs, [&](const Scope& other) {
    return other.command == command && !own.contains(other) &&
           std::ranges::none_of(own, [&](const Scope& scope) { return scope.includes(other); });
  });
  return found == theirs.end() ? nullptr : &*found;
}

/// A host is untested if at least half of its group were asked for more than it was.
void compare_scopes(const Members& members, FleetAnalysis& found) {
  std::map<std::string, Members> by_host;
  for (const auto* member : members) by_host[member->host].push_back(member);
  // Few hosts differ in what they were asked for.
  std::map<Scopes, Members> alike;
  for (const auto& [host, own] : by_host) {
    if (std::ranges::none_of(own, &Member::touched_hardware) && !own.front()->suites->empty()) {
      add_outlier(found, *own.front(), "untested", "it ran only cases of assay's own logic");
      continue;
    }
    Scopes scopes;
    for (const auto* member : own) scopes.insert(member->scope);
    alike[scopes].push_back(own.front());
  }
  for (const auto& [own, hosts] : alike) {
    for (const auto command : values_of<Program>()) {
      const auto ran = std::ranges::find(own, command, &Scope::command);
      size_t ahead = 0;
      const Scope* example = nullptr;
      for (const auto& [theirs, others] : alike) {
        const auto* beyond = first_beyond(theirs, own, command);
        if (beyond == nullptr) continue;
        ahead += others.size();
        example = beyond;
      }
      if (ran == own.end() || example == nullptr || 2 * ahead < by_host.size()) continue;
      for (const auto* host : hosts)
        add_outlier(found, *host, "untested",
                    fmt::format("it ran `{}`, where comparable nodes ran `{}`", ran->as_command(),
                                example->as_command()));
    }
  }
}

}  // namespace

void find_untested(const Members& members, FleetAnalysis& found) {
  compare_coverage(members, found);
  compare_scopes(members, found);
}

void find_missing_results(const Pool& pool, FleetAnalysis& found) {
  std::set<std::string> named;
  for (const auto& outlier : found.outliers) named.insert(outlier.host);
  std::set<std::string_view> with_whole_run;
  for (const auto& member : pool.members) {
    if (!member.ran_out_of_time && member.scope.command == Program::kRun && !member.scope.passive)
      with_whole_run.insert(member.host);
  }
  // How far an acceptance or a budget gets depends on the time that its cases take.
  for (const auto& member : pool.members) {
    if (member.ran_out_of_time && !(member.scope.budget && with_whole_run.contains(member.host)))
      named.insert(member.host);
  }
  std::map<std::string, std::map<std::string_view, size_t>> hosts;  // The first member of each.
  std::map<std::pair<std::string, std::string>, std::vector<bool>> holders;
  std::vector<size_t> firsts;
  const auto holders_of = [&](const std::string& hardware, const std::string& what) -> auto& {
    return holders.try_emplace({hardware, what}, pool.members.size()).first->second;
  };
  for (const auto& member : pool.members) {
    firsts.push_back(hosts[member.hardware].emplace(member.host, firsts.size()).first->second);
    for (const auto& suite : *member.suites)
      holders_of(member.hardware, "the " + suite + " suite")[firsts.back()] = true;
  }
  for (const auto& [key, rates] : pool.rates) {
    // The whole processor has as many threads as its host was granted.
    const bool is_plain = key.threads == 1 || key.id.starts_with("processor_");
    const auto threads = is_plain ? "" : fmt::format(" with {} threads", key.threads);
    auto& own = holders_of(key.hardware, key.id + threads);
    for (const auto& rate : rates) own[firsts[rate.member]] = true;
  }
  std::map<size_t, std::vector<std::string>> lacks;
  for (const auto& [key, have] : holders) {
    const auto& all = hosts[key.first];
    if (2 * std::ranges::count(have, true) <= std::ssize(all)) continue;
    for (const auto& [host, member] : all) {
      if (!have[member] && !named.contains(pool.members[member].host))
        lacks[member].push_back(key.second);
    }
  }
  for (const auto& [member, what] : lacks)
    add_outlier(found, pool.members[member], "untested",
                "it has no result of " + some_of(what, 4) + ", where comparable nodes do");
}

}  // namespace assay
