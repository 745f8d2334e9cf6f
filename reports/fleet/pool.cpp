#include "reports/fleet/pool.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <future>

#include "reports/analysis/evidence.h"
#include "reports/analysis/saved_reports.h"
#include "reports/analysis/suspects.h"
#include "reports/analysis/verdict.h"
#include "reports/base/errors.h"
#include "reports/base/host_list.h"
#include "reports/base/text.h"
#include "reports/base/times.h"
#include "reports/formats/acceptance_sections.h"
#include "reports/model/hosts.h"
#include "reports/model/stack.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

/// The node's own policy let it pass although incomplete, and only its cases tell whether it is.
bool hides_gaps(const Report& report) { return report.policy && report.policy->allows_incomplete; }

void add_own_troubles(const Report& report, const Summary& summary, Member& member) {
  const auto add = [&](const char* kind, const std::string& message,
                       std::vector<std::string> devices = {}) {
    member.troubles.push_back(
        {member.host, std::move(devices), kind, one_line(message, 300), member.file});
  };
  if (const auto lost = lost_hardware(report); !lost.empty()) add("missing_devices", lost);
  const auto& backend = backend_under_test(report);
  for (const auto& device : backend.devices) {
    if (device.name != backend.devices.front().name) {
      add("mixed_devices",
          fmt::format("it has both {} and {}", backend.devices.front().name, device.name));
      break;
    }
  }
  const auto acceptance = summary.acceptance.value_or(Acceptance{Acceptability::kAccept});
  if (!acceptance.faults.empty()) {
    add("failure",
        some_of(transformed(acceptance.faults, next_action), 4) + ": " + acceptance.reason,
        summary.suspects);
  } else if (acceptance.answer != Acceptability::kAccept) {
    add("incomplete", "test again: " + acceptance.reason);
  } else if (!summary.failures.empty()) {
    const auto& failures = summary.failures;
    const auto by_device = std::ranges::find(failures, Cause::kDevice, &FailureBrief::cause);
    const auto& first = by_device == failures.end() ? failures.front() : *by_device;
    add("failure",
        fmt::format("{} failed, such as {} (cause: {})", counted(failures.size(), "case"), first.id,
                    name_of(first.cause)),
        summary.suspects.empty() ? first.devices : summary.suspects);
  } else if (summary.verdict != Verdict::kPass) {
    add(summary.verdict == Verdict::kFail ? "failure" : "incomplete", some_of(summary.reasons, 2));
  } else if (const auto gaps = hides_gaps(report) ? gaps_of(report) : report.run.problems;
             !gaps.empty()) {
    add("incomplete", gaps.front());
  } else if (!report.run.injected.empty()) {
    add("injected", "the fault " + report.run.injected + " was injected");
  }
}

/// A report from a clock that is far ahead must not hide the later ones, so it counts as the
/// oldest.
std::time_t start_of(const RunInfo& run) {
  constexpr std::time_t kDayAhead = 86400;
  const auto started = parse_time(run.started).value_or(0);
  return started > std::time(nullptr) + kDayAhead ? 0 : started;
}

std::optional<int> active_adapters_of(const Machine& machine) {
  if (!machine.rdma_adapters || !machine.parts) return std::nullopt;
  const auto count = std::ranges::count_if(*machine.parts, [](const PartInfo& part) {
    return part.counters.contains(kActivePorts) && part.counters.at(kActivePorts).after > 0;
  });
  // Virtual functions are among the parts, and come and go.
  return std::min(static_cast<int>(count), *machine.rdma_adapters);
}

/// Of an acceptance, for want of time. A slow device shows in any size of a benchmark.
std::vector<bool> left_out_by(const Report& report, Pool& pool) {
  const auto& run = report.run;
  std::vector<bool> left_out;
  if (!run.plan || !run.plan->unreached) return left_out;
  std::set<std::string_view> measured;
  for (const auto& rate : report.benchmarks) measured.insert(family_of(rate.id));
  for (const auto& family : run.plan->left_out) {
    if (program_of(family) == Program::kBench && measured.contains(without_suite(family))) continue;
    const size_t number = pool.families.number_of(family);
    left_out.resize(std::max(left_out.size(), number + 1));
    left_out[number] = true;
  }
  return left_out;
}

std::vector<Unit> units_of(const Report& report, Pool& pool) {
  auto names = report.run.devices;
  if (const auto& parts = report.machine.parts) {
    for (const auto& part : *parts) {
      if (part.kind != PartKind::kDevice) names.push_back(part.name);
    }
  }
  std::vector<Unit> units;
  for (const auto& name : names) {
    const auto part = describe_part(report, name);
    // The host's memory stays in its host.
    const auto uuid = part.kind == PartKind::kHostMemory ? report.machine.host + " " + name
                                                         : part.uuid.value_or("");
    if (uuid.empty()) continue;
    auto& unit = units.emplace_back(Unit{pool.texts(name), pool.texts(uuid)});
    std::ranges::transform(kWatchedCounters, unit.counts.begin(), [&](const auto& watched) {
      const auto found = part.counters.find(std::string(watched.first));
      return found == part.counters.end() ? -1 : found->second.after;
    });
  }
  units.shrink_to_fit();
  return units;
}

Member& add_member(const Report& report, const Summary& summary, const std::string& file,
                   Pool& pool) {
  const auto& run = report.run;
  const auto& backend = backend_under_test(report);
  const auto index = static_cast<uint32_t>(pool.members.size());
  const auto hardware = backend.devices.empty() ? "" : hardware_of(report);
  std::set<std::string> suites;
  for (const auto& [suite, counts] : summary.suites) {
    if (!checked_nothing(counts) || failures_in(counts) > 0) suites.insert(suite);
  }
  for (const auto& benchmark : report.benchmarks) {
    pool.rates[{hardware, benchmark.id, benchmark.unit, benchmark.devices.size(),
                benchmark.threads.value_or(run.threads)}]
        .push_back({pool.device_lists.number_of(benchmark.devices), index, benchmark.value});
  }
  for (const auto& bits : report.fingerprints)
    pool.fingerprints.push_back({pool.distinct_fingerprints(bits), pool.texts(bits.device), index});
  std::set<uint32_t> failed;
  for (const auto& failure : summary.failures) {
    if (failure.cause == Cause::kDevice)
      failed.insert(pool.families.number_of(std::string(family_of(failure.id))));
  }
  pool.caveats.take_caveats_of(run);
  return pool.members.emplace_back(
      Member{.host = report.machine.host,
             .file = file,
             .hardware = hardware,
             .processor = report.machine.cpu.model,
             .backend = run.backend,
             .started = start_of(run),
             .has_accelerator = !backend.logical_devices,
             .devices = backend.devices.size(),
             .rdma_adapters = report.machine.rdma_adapters,
             .active_adapters = active_adapters_of(report.machine),
             .versions = pool.version_sets(versions_of(report)),
             .tested = pool.device_lists(run.devices),
             .simulated = run.simulated,
             .scope = scope_of(run),
             .suites = pool.suite_sets(suites),
             .touched_hardware = describe(summary.counts) != describe(summary.configuration),
             .ran_out_of_time = run.unreached(Program::kRun) + run.unreached(Program::kBench) > 0,
             .left_out = left_out_by(report, pool),
             .units = units_of(report, pool),
             .is_conclusive = outcome_of(summary) != Verdict::kIncomplete,
             .failed_families = std::move(failed),
             .suspects = summary.suspects});
}

/// Most reports are judged by their heads. Any other is read whole, which also says what is wrong.
SummarizedReport read_file_of_pool(const fs::path& file) {
  std::error_code unreadable;
  // Opening a pipe would wait for ever.
  if (fs::is_other(file, unreadable)) throw BadInput(file.string() + ": not a regular file");
  if (auto head = read_report_head(file); head && !hides_gaps(head->report))
    return std::move(*head);
  auto report = read_report_briefly(file);
  auto summary = summarize(report);
  return {std::move(report), std::move(summary)};
}

void add_file(const fs::path& file, const SummarizedReport& content, Pool& pool) {
  const auto& [report, summary] = content;
  pool.partial += report.run.is_partial() ? 1 : 0;
  std::vector<Member*> members;
  if (report.hosts.empty()) members.push_back(&add_member(report, summary, file.string(), pool));
  auto own = summary.hosts.begin();
  for_each_host(report, [&](const Report& host) {
    members.push_back(&add_member(host, *own++, file.string(), pool));
  });
  take_verdicts(report, summary, members);
}

std::string owner_of(const fs::path& relative, const std::set<std::string>& hosts) {
  for (const auto& part : relative.parent_path()) {
    if (hosts.contains(short_host_name(part.string()))) return part.string();
  }
  return relative.has_parent_path() ? relative.parent_path().string() : "unknown";
}

}  // namespace

void take_verdicts(const Report& report, const Summary& summary,
                   const std::vector<Member*>& members) {
  if (members.size() != std::max<size_t>(1, report.hosts.size()))
    throw BadInput(members.front()->file + " changed while it was read");
  auto member = members.begin();
  const auto take = [&](const Report& host, const Summary& own) {
    auto& taker = **member++;
    taker.troubles.clear();
    taker.waived = count_of(own.counts, Status::kWaived);
    taker.drain_reason = own.drain_reason;
    add_own_troubles(host, own, taker);
  };
  if (report.hosts.empty()) return take(report, summary);
  auto own = summary.hosts.begin();
  for_each_host(report, [&](const Report& host) { take(host, *own++); });
  // What went wrong across hosts that all passed clears none of them.
  if (std::ranges::count(summary.hosts, Verdict::kPass, &Summary::verdict) != std::ssize(members) ||
      summary.verdict == Verdict::kPass)
    return;
  for (auto* one : members) add_own_troubles(report, summary, *one);
}

Pool read_pool(const fs::path& folder, const fs::path& out,
               const std::vector<std::string>& expected) {
  constexpr size_t kMostAtOnce = 4;
  std::error_code absent;
  if (!fs::is_directory(folder, absent)) throw BadInput(folder.string() + " is not a folder");
  const auto [files, without_report, empty_folders] =
      find_reports(folder, out, /*stops_at_reports=*/false);
  Pool pool;
  pool.files = files.size();
  std::vector<Outlier> damaged;
  std::deque<std::future<SummarizedReport>> ahead;
  for (size_t next = 0; const auto& file : files) {
    while (next < files.size() && ahead.size() < kMostAtOnce)
      ahead.push_back(std::async(read_file_of_pool, files[next++]));
    try {
      add_file(file, ahead.front().get(), pool);
    } catch (const BadInput& error) {
      damaged.push_back({.kind = "damaged_report", .message = error.what(), .file = file.string()});
    }
    ahead.pop_front();
  }
  for (const auto& empty : empty_folders) {
    if (!files.empty())
      pool.outliers.push_back({empty.filename().string(), {}, "no_report", "its folder is empty"});
  }

  std::set<std::string> hosts;
  for (const auto& host : expected) hosts.insert(short_host_name(host));
  for (const auto& member : pool.members) hosts.insert(short_host_name(member.host));
  for (auto& outlier : damaged) {
    outlier.host = owner_of(fs::path(outlier.file).lexically_relative(folder), hosts);
    pool.outliers.push_back(std::move(outlier));
  }
  return pool;
}

}  // namespace assay
