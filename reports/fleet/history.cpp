#include "reports/fleet/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "reports/base/statistics.h"
#include "reports/base/text.h"
#include "reports/base/times.h"

namespace assay {
namespace {

/// Two values may differ by chance.
constexpr size_t kLeastReports = 3;

/// Whether every device that the earlier report blames has since been exchanged for another.
bool were_replaced(const Member& earlier, const Member& later) {
  const auto uuid_in = [](const Member& member, const std::string& name) {
    const auto unit =
        std::ranges::find_if(member.units, [&](const Unit& one) { return *one.name == name; });
    return unit == member.units.end() ? nullptr : unit->uuid;
  };
  return !earlier.suspects.empty() && std::ranges::all_of(earlier.suspects, [&](const auto& name) {
    const auto* uuid = uuid_in(earlier, name);
    return uuid != nullptr && uuid_in(later, name) != nullptr &&
           std::ranges::count(later.units, uuid, &Unit::uuid) == 0;
  });
}

bool supersedes(const Member& later, const Member& earlier) {
  const auto was_tested = [&](const std::string& device) {
    return contains(*later.tested, device);
  };
  // A report that tested no device may not even know its backend.
  const bool is_on_the_same = (later.backend == earlier.backend || earlier.tested->empty()) &&
                              (later.has_accelerator || !earlier.has_accelerator) &&
                              (earlier.simulated || !later.simulated) &&
                              std::ranges::all_of(*earlier.tested, was_tested);
  if (later.started <= earlier.started || !is_on_the_same) return false;
  // How far a budget reaches differs from run to run, so it may have stopped short of a failure.
  if (later.scope.budget && later.ran_out_of_time && !earlier.troubles.empty()) return false;
  if (earlier.drain_reason.empty()) return later.scope.includes(earlier.scope);
  if (!later.is_conclusive) return false;
  if (later.scope.command == Program::kAccept && were_replaced(earlier, later)) return true;
  const auto was_left_out = [&](size_t family) {
    return family < later.left_out.size() && later.left_out[family];
  };
  return later.scope.includes(earlier.scope) &&
         std::ranges::none_of(earlier.failed_families, was_left_out);
}

struct Sighting {
  const Member* member = nullptr;
  uint32_t index = 0;  ///< Of the member.
  const Unit* unit = nullptr;
};

/// The sightings of one unit, oldest first.
using UnitHistory = std::vector<Sighting>;

/// Stand-ins, and some virtual machines, give every host's devices the same UUIDs. A unit that was
/// moved is on one host after another, and on few.
bool is_one_unit(const UnitHistory& all) {
  constexpr size_t kMostHosts = 3;
  std::set<std::string_view> hosts;
  for (size_t i = 0; i < all.size(); ++i) {
    const auto& member = *all[i].member;
    const bool has_moved = i > 0 && member.host != all[i - 1].member->host;
    const bool is_new = hosts.insert(member.host).second;
    if (has_moved && (!is_new || member.started == all[i - 1].member->started)) return false;
  }
  return hosts.size() <= std::min(kMostHosts, all.size() - 1);
}

std::vector<UnitHistory> unit_histories(const Pool& pool) {
  std::map<const std::string*, UnitHistory> by_uuid;
  for (uint32_t index = 0; const auto& member : pool.members) {
    for (const auto& unit : member.units) by_uuid[unit.uuid].push_back({&member, index, &unit});
    ++index;
  }
  std::vector<UnitHistory> histories;
  for (auto& [uuid, all] : by_uuid) {
    if (all.size() < kLeastReports) continue;
    std::ranges::stable_sort(all, {}, [](const Sighting& one) { return one.member->started; });
    const bool is_one = is_one_unit(all);
    std::map<std::string_view, UnitHistory> by_host;
    for (const auto& one : all)
      by_host[is_one ? std::string_view() : one.member->host].push_back(one);
    for (auto& [host, own] : by_host) {
      // One that has since been taken out is nobody's trouble.
      if (own.size() >= kLeastReports && !own.back().member->is_superseded)
        histories.push_back(std::move(own));
    }
  }
  return histories;
}

Outlier trend_of(const UnitHistory& history, const char* kind, const std::string& message) {
  const auto& [member, index, unit] = history.back();
  const auto& first = *history.front().member;
  return {member->host,
          {*unit->name},
          kind,
          fmt::format("{} ({}{})", message, *unit->uuid,
                      first.host == member->host ? "" : ", earlier in " + first.host),
          member->file};
}

struct TimedCount {
  int64_t count = 0;
  std::time_t time = 0;
};

/// Newest first. Reports of one hour, such as those of a run and of a burn-in, count as one.
std::vector<TimedCount> latest_counts(const UnitHistory& history, size_t counter) {
  constexpr double kHour = 3600;
  std::vector<TimedCount> latest;
  for (const auto& [member, index, unit] : std::views::reverse(history)) {
    if (unit->counts.at(counter) >= 0 && latest.size() < kLeastReports &&
        (latest.empty() || std::difftime(latest.back().time, member->started) >= kHour))
      latest.push_back({unit->counts.at(counter), member->started});
  }
  return latest;
}

/// A count climbs if it has risen twice in a row, or once by far more.
bool climbs(const std::vector<TimedCount>& latest, int64_t least_in_a_day) {
  constexpr double kJump = 100;
  const auto rise_since = [&](const TimedCount& then) {
    const double days = least_in_a_day == 1 ? 1 : std::difftime(latest[0].time, then.time) / 86400;
    return static_cast<double>(latest[0].count - then.count) /
           (static_cast<double>(least_in_a_day) * std::max(1.0, days));
  };
  return latest.size() == kLeastReports &&
         (rise_since(latest[1]) >= kJump ||
          (latest[0].count > latest[1].count && latest[1].count > latest[2].count &&
           rise_since(latest[2]) >= 1));
}

std::vector<std::string> climbing_counts(const UnitHistory& history) {
  std::vector<std::string> lines;
  for (size_t counter = 0; const auto& [name, least] : kWatchedCounters) {
    if (const auto latest = latest_counts(history, counter++); climbs(latest, least))
      lines.push_back(fmt::format("{} went from {} to {} to {}", name, latest[2].count,
                                  latest[1].count, latest[0].count));
  }
  return lines;
}

/// The last two rates of each benchmark of a family, as shares of those before them.
struct Decline {
  std::vector<double> previous;
  std::vector<double> latest;
};

/// Another LibTorch or driver may change a speed with no fault of the device.
bool has_the_same_stack(const Member& one, const Member& other) {
  return std::ranges::all_of(*one.versions, [&](const auto& entry) {
    const auto theirs = other.versions->find(entry.first);
    return entry.first == "kernel" || entry.first == "assay" ||
           (theirs != other.versions->end() && theirs->second == entry.second);
  });
}

/// `rates` are in the order of their members.
std::vector<double> rates_over_time(const UnitHistory& history, const RateList& rates,
                                    const Pool& pool) {
  std::vector<double> values;
  for (const auto& [member, index, unit] : history) {
    if (!has_the_same_stack(*member, *history.back().member)) continue;
    for (const auto& rate : std::ranges::equal_range(rates, index, {}, &Rate::member)) {
      if (pool.device_lists[rate.devices].front() == *unit->name) values.push_back(rate.value);
    }
  }
  return values;
}

/// One benchmark among many may be slow twice by chance, so a family goes by its median.
std::vector<std::string> falling_rates(const UnitHistory& history, const Pool& pool,
                                       double least_effect) {
  std::map<std::string, Decline> families;
  for (const auto& [key, rates] : pool.rates) {
    if (key.width != 1 || key.hardware != history.back().member->hardware) continue;
    const auto values = rates_over_time(history, rates, pool);
    if (values.size() < kLeastReports) continue;
    const double earlier = median({values.begin(), values.end() - 2});
    if (earlier <= 0) continue;
    const size_t end = key.id.find('/', key.id.starts_with("burn/") ? key.id.find('/') + 1 : 0);
    auto& family = families[key.id.substr(0, end)];
    family.previous.push_back(values.end()[-2] / earlier);
    family.latest.push_back(values.back() / earlier);
  }
  std::vector<std::string> lines;
  for (const auto& [name, family] : families) {
    const double previous = median(family.previous);
    const double latest = median(family.latest);
    if (latest < 1 - least_effect && previous < 1 - (least_effect / 4))
      lines.push_back(fmt::format("{} fell to {:.0f}% and then {:.0f}% of its earlier speed", name,
                                  100 * previous, 100 * latest));
  }
  return lines;
}

}  // namespace

void mark_superseded(Pool& pool) {
  std::map<std::string_view, std::vector<Member*>> by_host;
  for (auto& member : pool.members) by_host[member.host].push_back(&member);
  for (auto& [host, own] : by_host) {
    std::ranges::stable_sort(own, std::greater(), &Member::started);
    std::vector<const Member*> current;
    for (auto* member : own) {
      member->is_superseded = std::ranges::any_of(
          current, [&](const Member* later) { return supersedes(*later, *member); });
      if (!member->is_superseded) current.push_back(member);
    }
  }
}

std::vector<Outlier> find_trends(const Pool& pool, double least_effect) {
  std::vector<Outlier> trends;
  for (const auto& history : unit_histories(pool)) {
    if (const auto lines = falling_rates(history, pool, least_effect); !lines.empty())
      trends.push_back(trend_of(history, "getting_slower", some_of(lines, 2)));
    if (const auto lines = climbing_counts(history); !lines.empty())
      trends.push_back(trend_of(history, "errors_climbing", some_of(lines, 2)));
  }
  // The order of the histories is that of addresses in memory.
  std::ranges::sort(trends, {},
                    [](const Outlier& one) { return std::tie(one.host, one.devices, one.kind); });
  return trends;
}

void drop_superseded(Pool& pool) {
  std::vector<uint32_t> places;
  places.reserve(pool.members.size());
  for (uint32_t kept = 0; const auto& member : pool.members)
    places.push_back(member.is_superseded ? 0 : kept++);
  const auto drop_from = [&](auto& entries) {
    std::erase_if(entries,
                  [&](const auto& entry) { return pool.members[entry.member].is_superseded; });
    for (auto& entry : entries) entry.member = places[entry.member];
  };
  for (auto& [key, rates] : pool.rates) drop_from(rates);
  std::erase_if(pool.rates, [](const auto& entry) { return entry.second.empty(); });
  drop_from(pool.fingerprints);
  std::erase_if(pool.members, [](const Member& member) { return member.is_superseded; });
}

}  // namespace assay
