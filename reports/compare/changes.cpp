#include "reports/compare/changes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "reports/analysis/abridge.h"
#include "reports/analysis/coverage.h"
#include "reports/base/statistics.h"
#include "reports/base/text.h"
#include "reports/model/stack.h"

namespace assay {
namespace {

CaseState state_of(const CaseResult& result) {
  switch (result.status) {
    case Status::kPass:
      return result.host_fallbacks ? CaseState::kOnHost : CaseState::kPass;
    case Status::kSkip:
      return CaseState::kSkip;
    case Status::kKnown:
      return CaseState::kKnown;
    case Status::kNotRun:
      return CaseState::kNotRun;
    default:
      return CaseState::kWrong;
  }
}

/// Whether `after` was asked for everything that `before` has.
bool was_asked_for_all(const Report& before, const Report& after,
                       std::vector<std::string>& limits) {
  const auto& [a, b] = std::tie(before.run, after.run);
  if (a.seed != b.seed)
    limits.push_back(
        fmt::format("the seeds differ ({} and {}): margins are of other inputs, and a defect that "
                    "both have may show in other cases",
                    a.seed, b.seed));
  const size_t earlier = limits.size();
  if (a.command != b.command)
    limits.push_back(
        fmt::format("one is of {} and the other of {}", name_of(a.command), name_of(b.command)));
  if (a.level > b.level)
    limits.push_back(
        fmt::format("the levels differ ({} and {}): only the ids that both have are compared",
                    name_of(a.level), name_of(b.level)));
  if (!scope_of(b).selects_all_of(scope_of(a)))
    limits.emplace_back("the selections differ: only the ids that both have are compared");
  if (b.unreached(Program::kRun) + b.unreached(Program::kBench) > 0)
    limits.emplace_back("not all cases fitted the time: only the ids that both have are compared");
  if (is_abridged(before) || is_abridged(after))
    limits.emplace_back(
        "a large job's report is abridged: only the ids that both have are compared");
  const bool all = limits.size() == earlier;
  if (a.level < b.level)
    limits.push_back(
        fmt::format("the levels differ ({} and {}): further ids only count if they fail",
                    name_of(a.level), name_of(b.level)));
  return all;
}

size_t device_count(const Report& report) {
  size_t count = report.run.devices.size();
  for (const auto& host : report.hosts) count += host.run.devices.size();
  return count;
}

/// What two reports have in common, and so how closely a case can be held to its past.
struct Similarity {
  bool backend = false;
  bool devices = false;
  bool selection = false;
  std::set<std::string> old_defects;  ///< With other seeds, these may show in any case.

  [[nodiscard]] bool newly_fails(const CaseSummary& a, const CaseSummary& b) const {
    using enum CaseState;
    if (b.state == kKnown)
      return a.state != kMissing && a.state < kNotRun && !old_defects.contains(b.defect);
    if (a.state == kWrong) return devices && b.failures > a.failures;
    // Between backends, `known` is as wrong as any failure. On one, more has gone wrong.
    return b.state == kWrong && (a.state != kKnown || backend);
  }

  [[nodiscard]] bool goes_missing(const CaseSummary& a, const CaseSummary& b) const {
    using enum CaseState;
    if (a.passes == 0 || (b.state == kKnown && old_defects.contains(b.defect))) return false;
    if (b.state == kMissing) return selection;
    if (b.passes == 0 || (a.state == kPass && b.state != kPass)) return true;
    return devices && selection && b.passes < a.passes;
  }
};

/// Both have an entry for every id.
void measure_overlap(const CaseSummaries& old_ones, const CaseSummaries& new_ones,
                     bool was_asked_for_all, Changes& changes) {
  bool first_computed = false;
  bool both_computed = false;
  for (const auto& [id, a] : old_ones) {
    if (!a.has_run) continue;
    const auto& b = new_ones.at(id);
    changes.compared += b.has_run ? 1 : 0;
    changes.passed_over += b.state == CaseState::kMissing && !was_asked_for_all ? 1 : 0;
    if (a.kind != CaseKind::kCompute) continue;
    first_computed = true;
    both_computed = both_computed || b.has_run;
  }
  if (changes.compared == 0) {
    changes.gaps.emplace_back("no case ran in both it and A");
  } else if (first_computed && !both_computed) {
    changes.gaps.emplace_back("it and A have no case in common that runs a kernel");
  }
}

/// Returns whether `after` was asked for all that `before` has.
bool compare_cases(const Report& before, const Report& after, Changes& changes) {
  using enum CaseState;
  Similarity alike{
      before.run.backend == after.run.backend,
      hardware_of(before) == hardware_of(after) && device_count(before) == device_count(after),
      was_asked_for_all(before, after, changes.limits)};
  for (const auto& defect : before.defects) {
    if (defect.present && before.run.seed != after.run.seed) alike.old_defects.insert(defect.id);
  }
  auto old_ones = summarize_cases(before);
  auto new_ones = summarize_cases(after);
  for (const auto& [id, unused] : new_ones) old_ones[id];
  std::map<std::pair<std::string, std::string>, std::pair<double, double>> margins;
  for (const auto& [id, a] : old_ones) {
    const auto& b = new_ones[id];
    const CaseChange change{id, a.state, b.state};
    if (alike.newly_fails(a, b)) {
      changes.newly_failing.push_back(change);
      if (b.margin > 1) changes.newly_failing.back().margin = b.margin;
    } else if (alike.goes_missing(a, b)) {
      changes.went_missing.push_back(change);
    } else if (a.state == kPass && b.state == kPass) {
      auto& [worst_a, worst_b] = margins[{std::string(family_of(id)), a.dtype}];
      worst_a = std::max(worst_a, a.margin);
      worst_b = std::max(worst_b, b.margin);
    } else if (b.state == kPass && a.state != kMissing) {
      changes.newly_passing.push_back(change);
    }
  }
  for (const auto& [key, worst] : margins) {
    if (worst.first > 0 || worst.second > 0)
      changes.margins.push_back({key.first, key.second, worst.first, worst.second});
  }
  measure_overlap(old_ones, new_ones, alike.selection, changes);
  return alike.selection;
}

struct Rates {
  std::map<std::string, double> by_place;  ///< The lowest, where a place has several.
  std::vector<double> spreads;
  size_t width = 0;  ///< The devices that one figure takes.

  [[nodiscard]] std::vector<double> values() const {
    const auto all = std::views::values(by_place);
    return {all.begin(), all.end()};
  }
};

auto rates_of(const Report& report) {
  std::map<std::pair<std::string, std::string>, Rates> rates;
  for (const auto& benchmark : report.benchmarks) {
    auto& entry = rates[{benchmark.id, benchmark.unit}];
    const auto [own, is_new] =
        entry.by_place.try_emplace(place_of(benchmark.host, benchmark.devices), benchmark.value);
    own->second = std::min(own->second, benchmark.value);
    entry.width = benchmark.devices.size();
    if (is_new) entry.spreads.push_back(benchmark.spread.value_or(0));
  }
  return rates;
}

/// On one host a device is held to its own past, and otherwise to the slowest of the first report.
BenchmarkRatio ratio_of(const Rates& a, const Rates& b, bool is_same_host) {
  // Repetitions within a second agree better than runs on different days do.
  constexpr double kLeastFactor = 1.1;
  constexpr double kMostFactor = 1.999;
  const double noise = std::clamp(1 + (3 * std::hypot(median(a.spreads), median(b.spreads))),
                                  kLeastFactor, kMostFactor);
  BenchmarkRatio entry{.before = median(a.values()), .after = median(b.values())};
  entry.ratio = entry.after / entry.before;
  entry.within_noise = std::max(entry.ratio, 1 / entry.ratio) <= noise;
  const double slowest = std::ranges::min(a.values());
  entry.slowest_is_slower = std::ranges::min(b.values()) * noise < slowest;
  const bool all_are_slower = !entry.within_noise && entry.ratio < 1;
  for (const auto& [place, value] : b.by_place) {
    const auto past = is_same_host ? a.by_place.find(place) : a.by_place.end();
    const double usual = all_are_slower ? entry.before : slowest;
    if (value * noise < (past == a.by_place.end() ? usual : past->second))
      entry.slower_on.push_back(place);
  }
  return entry;
}

int threads_of(const Report& report, const std::string& benchmark) {
  const auto found = std::ranges::find(report.benchmarks, benchmark, &Benchmark::id);
  return found == report.benchmarks.end() ? report.run.threads
                                          : found->threads.value_or(report.run.threads);
}

std::vector<BenchmarkRatio> compare_benchmarks(const Report& before, const Report& after) {
  std::vector<BenchmarkRatio> ratios;
  const auto new_ones = rates_of(after);
  for (const auto& [key, a] : rates_of(before)) {
    const auto b = new_ones.find(key);
    if (b == new_ones.end() || median(a.values()) <= 0) continue;
    auto& entry =
        ratios.emplace_back(ratio_of(a, b->second, before.machine.host == after.machine.host));
    std::tie(entry.id, entry.unit) = key;
    entry.measured_alike =
        a.width == b->second.width && threads_of(before, entry.id) == threads_of(after, entry.id);
  }
  return ratios;
}

/// The benchmarks that have fewer figures than they had.
std::vector<std::string> no_longer_measured(const Report& before, const Report& after) {
  std::vector<std::string> ids;
  auto new_ones = rates_of(after);
  for (const auto& [key, a] : rates_of(before)) {
    const auto& b = new_ones[key];
    const bool has_fewer = b.by_place.size() < (a.width == b.width ? a.by_place.size() : 1);
    // Which links a job measures depends on what it finds.
    if (has_fewer && !key.first.starts_with("link/")) ids.push_back(key.first);
  }
  return ids;
}

}  // namespace

CaseSummaries summarize_cases(const Report& report) {
  CaseSummaries summaries;
  for (const auto& result : report.cases) {
    auto& entry = summaries[result.id];
    entry.state = std::max(entry.state, state_of(result));
    entry.margin = std::max(entry.margin, result.margin);
    entry.passes += state_of(result) == CaseState::kPass ? 1 : 0;
    entry.failures += state_of(result) == CaseState::kWrong ? 1 : 0;
    entry.kind = result.kind;
    entry.has_run =
        entry.has_run || (result.status != Status::kSkip && result.status != Status::kNotRun &&
                          result.cause != Cause::kEnvironment);
    if (result.defect) entry.defect = *result.defect;
    for (const char* axis : {"precision", "dtype"}) {
      if (result.params.contains(axis)) entry.dtype = result.params.at(axis);
    }
  }
  return summaries;
}

Changes compare_reports(const Report& before, const Report& after) {
  Changes changes{.benchmarks = compare_benchmarks(before, after)};
  const bool was_asked = compare_cases(before, after, changes);
  auto& lines = changes.regressions;
  if (!changes.newly_failing.empty())
    lines.push_back(counted(changes.newly_failing.size(), "case") + " newly failed");
  if (!changes.went_missing.empty())
    lines.push_back(counted(changes.went_missing.size(), "passing case") +
                    " no longer ran on the device");
  const auto old_gaps = gaps_with_hosts(before);
  if (!old_gaps.empty()) changes.gaps.push_back("A is incomplete: " + old_gaps.front());
  if (const auto gaps = gaps_with_hosts(after); !gaps.empty())
    (old_gaps.empty() ? lines : changes.gaps).push_back("it is incomplete: " + gaps.front());
  if (const auto failure = first_environment_failure(after); !failure.empty())
    changes.gaps.push_back("the environment caused a failure of " + failure);

  // Other hardware is not worse for being slower or smaller.
  if (hardware_of(before) != hardware_of(after)) return changes;
  if (device_count(after) < device_count(before))
    lines.push_back(fmt::format("{} of {} were tested", device_count(after),
                                counted(device_count(before), "device")));
  std::vector<std::string> slower;
  std::vector<std::string> unlike;
  for (const auto& benchmark : changes.benchmarks) {
    if (!benchmark.measured_alike) {
      unlike.push_back(benchmark.id);
    } else if (!benchmark.slower_on.empty()) {
      slower.push_back(fmt::format("{} on {}", benchmark.id, some_of(benchmark.slower_on, 4)));
    } else if (!benchmark.within_noise && benchmark.ratio < 1) {
      slower.push_back(benchmark.id);
    }
  }
  if (const auto lost = no_longer_measured(before, after);
      was_asked && lines.empty() && !lost.empty())
    lines.push_back("no longer measured: " + some_of(lost, 4));
  if (!unlike.empty())
    changes.limits.push_back("not judged, as the number of devices or threads differs: " +
                             some_of(unlike, 4));
  if (!slower.empty()) lines.push_back("slower on the same hardware: " + some_of(slower, 4));
  return changes;
}

}  // namespace assay
