#include "reports/fleet/pool.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <future>

#include "reports/analysis/saved_reports.h"
#include "reports/analysis/suspects.h"
#include "reports/analysis/verdict.h"
#include "reports/base/errors.h"
#include "reports/base/host_list.h"
#include "reports/base/text.h"
#include "reports/model/hosts.h"
#include "reports/model/stack.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

/// The node's own policy let it pass although incomplete, and only its cases tell whether it is.
bool hides_gaps(const Report& report) { return report.policy && report.policy->allows_incomplete; }

void add_own_troubles(const Report& report, const Summary& summary, const std::string& file,
                      Pool& pool) {
  const auto add = [&](const char* kind, const std::string& message,
                       std::vector<std::string> devices = {}) {
    pool.outliers.push_back(
        {report.machine.host, std::move(devices), kind, one_line(message, 300), file});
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
  if (!summary.failures.empty()) {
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

void add_member(Report report, const Summary& summary, const std::string& file, Pool& pool) {
  add_own_troubles(report, summary, file, pool);
  const auto& backend = backend_under_test(report);
  const size_t member = pool.members.size();
  const auto hardware = backend.devices.empty() ? "" : hardware_of(report);
  pool.members.push_back({report.machine.host, file, hardware, report.machine.cpu.model,
                          !backend.logical_devices, backend.devices.size(), versions_of(report),
                          report.run.devices.size(), count_of(summary.counts, Status::kWaived),
                          report.run.simulated, scope_of(report.run)});
  for (const auto& [suite, counts] : summary.suites) {
    if (!checked_nothing(counts) || failures_in(counts) > 0)
      pool.members.back().suites.insert(suite);
  }
  pool.members.back().touched_hardware =
      describe(summary.counts) != describe(summary.configuration);
  pool.caveats.take_caveats_of(report.run);
  for (auto& benchmark : report.benchmarks) {
    auto& rates = pool.rates[{hardware, benchmark.id, benchmark.unit, benchmark.devices.size(),
                              report.run.threads}];
    rates.push_back({member, std::move(benchmark.devices), benchmark.value});
  }
  for (auto& fingerprint : report.fingerprints) {
    pool.fingerprints.push_back(std::move(fingerprint));
    pool.fingerprint_members.push_back(member);
  }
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

void add_file(const fs::path& file, SummarizedReport content, Pool& pool) {
  auto& [report, summary] = content;
  pool.partial += report.run.is_partial() ? 1 : 0;
  if (report.hosts.empty()) return add_member(std::move(report), summary, file.string(), pool);
  auto own = summary.hosts.begin();
  for_each_host(report, [&](const Report& host) { add_member(host, *own++, file.string(), pool); });
  const bool hosts_passed = std::ranges::count(summary.hosts, Verdict::kPass, &Summary::verdict) ==
                            std::ssize(report.hosts);
  if (hosts_passed) add_own_troubles(report, summary, file.string(), pool);
}

std::string owner_of(const fs::path& relative, const std::set<std::string>& hosts) {
  for (const auto& part : relative.parent_path()) {
    if (hosts.contains(short_host_name(part.string()))) return part.string();
  }
  return relative.has_parent_path() ? relative.parent_path().string() : "unknown";
}

}  // namespace

Pool read_pool(const fs::path& folder, const fs::path& out,
               const std::vector<std::string>& expected) {
  constexpr size_t kMostAtOnce = 4;
  std::error_code absent;
  if (!fs::is_directory(folder, absent)) throw BadInput(folder.string() + " is not a folder");
  const auto [files, without_report, empty_folders] =
      find_reports(folder, out, /*stops_at_reports=*/false);
  Pool pool{.files = files.size()};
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
