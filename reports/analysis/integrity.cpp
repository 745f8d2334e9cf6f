#include "reports/analysis/integrity.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "reports/analysis/verdict.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"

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
  std::vector<const CaseResult*> results;
  results.reserve(report.cases.size());
  for (const auto& result : report.cases) results.push_back(&result);
  std::ranges::sort(results, {}, key);
  if (const auto twice = std::ranges::adjacent_find(results, {}, key); twice != results.end())
    throw BadInput(fmt::format("it is damaged: the result of {} is repeated", (*twice)->id));
}

}  // namespace

void check_lists(const Report& report, const Summary& saved) {
  check_devices(report);
  compare_lengths(list_lengths(report), saved.lengths);
}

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

}  // namespace assay
