#include "reports/analysis/saved_reports.h"

#include <fmt/format.h>

#include <set>
#include <sstream>

#include "reports/analysis/verdict.h"
#include "reports/base/errors.h"
#include "reports/base/files.h"
#include "reports/base/text.h"
#include "reports/model/report_json.h"

namespace assay {
namespace {

using Lengths = std::optional<std::map<std::string, size_t>>;

void compare_lengths(const Lengths& found, const Lengths& saved) {
  if (!found || !saved) return;
  for (const auto& [list, length] : *saved) {
    if (const auto own = found->find(list); own != found->end() && own->second < length)
      throw BadInput(fmt::format("it is damaged: its summary counts {} in \"{}\", and {} are left",
                                 length, list, own->second));
  }
}

void compare_summaries(const Summary& found, const Summary& saved, const std::string& of) {
  const auto refuse = [&](const std::string& how) {
    throw BadInput(fmt::format("it is damaged: the cases and the summary{} disagree {}", of, how));
  };
  if (describe(found.counts) != describe(saved.counts))
    refuse(fmt::format("({} against {})", describe(found.counts), describe(saved.counts)));
  if (found.suites != saved.suites) refuse("on the suites");
  const auto sorted = [](std::vector<FailureBrief> failures) {
    std::ranges::sort(failures);
    return failures;
  };
  if (sorted(found.failures) != sorted(saved.failures)) refuse("on what failed");
  compare_lengths(found.lengths, saved.lengths);
}

void check_devices(const Report& host) {
  std::set<std::string_view> names;
  for (const auto& device : host.run.devices) {
    if (!names.insert(device).second)
      throw BadInput(fmt::format("it is damaged: the device {} is repeated", device));
  }
}

void check_hosts(const Report& job) {
  std::set<std::string_view> names;
  for (const auto& host : job.hosts) {
    if (!names.insert(host.machine.host).second)
      throw BadInput(fmt::format("it is damaged: the host {} is repeated", host.machine.host));
    check_devices(host);
  }
  for (const auto& result : job.cases) {
    if (result.host && !names.contains(*result.host))
      throw BadInput(
          fmt::format("it is damaged: {} has results, but is not among its hosts", *result.host));
  }
}

/// A repeated line can stand in for a lost one. The tasks of a job's host do repeat results, and so
/// did merges from before reports had a plan.
void check_repeats(const Report& report) {
  if (!report.run.plan || !report.hosts.empty()) return;
  const auto key = [](const CaseResult* result) {
    return std::tie(result->id, result->devices, result->status);
  };
  auto results = transformed(report.cases, [](const auto& result) { return &result; });
  std::ranges::sort(results, {}, key);
  if (const auto twice = std::ranges::adjacent_find(results, {}, key); twice != results.end())
    throw BadInput(fmt::format("it is damaged: the result of {} is repeated", (*twice)->id));
}

/// Throws if the report or one of its hosts disagrees with the summary that was saved with it.
/// Marks it as unexplained if it was saved with a worse verdict than it now has.
void check_integrity(Report& report, const Summary& saved) {
  check_devices(report);
  check_hosts(report);
  const auto found = summarize(report);
  compare_summaries(found, saved, "");
  for (size_t i = 0; i < found.hosts.size(); ++i)
    compare_summaries(found.hosts[i], saved.hosts.at(i), " of " + report.hosts[i].machine.host);
  check_repeats(report);

  // A later release may know reasons against a pass that this one does not.
  if (saved.verdict == Verdict::kPass || found.verdict == Verdict::kFail ||
      found.verdict == saved.verdict)
    return;
  report.is_unexplained = true;
  report.run.problems.push_back(
      fmt::format("it was saved as {}, which its results do not explain", name_of(saved.verdict)));
}

Report checked_report(std::istream& stream, bool is_brief, const std::string& origin) try {
  auto [report, saved] = decode_report(stream, is_brief);
  check_integrity(report, saved);
  return std::move(report);
} catch (const std::runtime_error& error) {
  throw BadInput(origin + "not a valid report: " + one_line(error.what(), 400));
}

Report read_report_file(const std::filesystem::path& path, bool is_brief) {
  std::error_code absent;
  const auto file = is_directory(path, absent) ? path / "report.json" : path;
  return checked_report(*open_input(file, kLargestReport), is_brief, file.string() + ": ");
}

}  // namespace

Report parse_report(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return checked_report(stream, /*is_brief=*/false, "");
}

Report read_report(const std::filesystem::path& path) { return read_report_file(path, false); }

Report read_report_briefly(const std::filesystem::path& path) {
  return read_report_file(path, true);
}

std::optional<SummarizedReport> read_report_head(const std::filesystem::path& file) try {
  auto head = decode_report_head(file);
  if (!head || !head->report.hosts.empty()) return std::nullopt;
  const auto& saved = head->summary;
  check_devices(head->report);
  compare_lengths(list_lengths(head->report), saved.lengths);
  const bool adds_up = failures_in(saved.counts) == saved.failures.size() &&
                       (saved.verdict == Verdict::kPass) == saved.reasons.empty();
  return adds_up ? std::move(head) : std::nullopt;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

}  // namespace assay
