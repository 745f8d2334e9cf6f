#include "reports/formats/run_document.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "reports/analysis/coverage.h"
#include "reports/base/statistics.h"
#include "reports/base/text.h"
#include "reports/formats/acceptance_sections.h"
#include "reports/formats/benchmark_names.h"

namespace assay {
namespace {

constexpr size_t kFailuresShown = 20;
constexpr size_t kLinesPerFailure = 8;
constexpr size_t kCallsPerDefect = 3;

std::string clipped(const std::string& message) {
  auto lines = split(message, '\n');
  if (lines.size() > kLinesPerFailure) {
    lines.resize(kLinesPerFailure);
    lines.emplace_back("...");
  }
  return joined(lines, "\n");
}

std::string call_line(const ReplayedCall& call) {
  return fmt::format("{}, {}{}", call.text,
                     call.per_step == 0
                         ? "outside the step"
                         : counted(static_cast<size_t>(call.per_step), "time") + " in each step",
                     call.bound == Bound::kEstimated ? "; its bound is only estimated" : "");
}

std::vector<std::string> failure_lines(const Report& report) {
  std::vector<std::string> lines;
  for (const auto& result : report.cases) {
    if (!is_failure(result.status)) continue;
    lines.push_back(fmt::format("{} (cause: {})\n{}{}  $ {}", result_heading(result),
                                name_of(result.cause.value_or(Cause::kUnknown)),
                                result.call ? indented(call_line(*result.call), "  ") : "",
                                indented(clipped(result.message), "  "), result.reproduce));
  }
  return lines;
}

std::vector<std::string> tally_lines(const std::map<std::string, int>& counts) {
  std::vector<std::string> lines;
  lines.reserve(counts.size());
  for (const auto& [what, count] : counts) lines.push_back(fmt::format("{:>5}  {}", count, what));
  return lines;
}

std::vector<std::string> grouped_by_reason(const Report& report, Status status) {
  std::map<std::string, int> counts;
  for (const auto& result : report.cases) {
    if (result.status == status) ++counts[first_line(result.message)];
  }
  return tally_lines(counts);
}

std::vector<std::string> warning_lines(const Report& report) {
  std::vector<std::string> lines;
  if (const auto& torch = report.run.other_torch) {
    lines.push_back(fmt::format(
        "LibTorch {} in {} was checked, but the active Python has torch {} in {}; to check that, "
        "use an assay that was built for it, and set ASSAY_LIBTORCH to that folder",
        torch->checked, report.machine.torch.root, torch->active, torch->active_root));
  }
  for (const auto& result : report.cases) {
    if (result.warning)
      lines.push_back(fmt::format("{} on {}: {}", result.id, place_of(result.host, result.devices),
                                  result.message));
  }
  return lines;
}

std::vector<std::string> hazard_lines(const Report& report) {
  std::vector<std::string> lines;
  for (const auto& result : report.cases) {
    if (result.hazard) add_new(lines, {*result.hazard});
  }
  return lines;
}

Section defect_section(const Report& report) {
  std::map<std::string, size_t> cases;
  std::map<std::string, std::vector<std::string>> calls;
  for (const auto& result : report.cases) {
    if (!result.defect) continue;
    ++cases[*result.defect];
    if (auto& met = calls[*result.defect]; result.call && met.size() < kCallsPerDefect)
      add_new(met, {fmt::format("{}: your model meets it in {}\n  {}", *result.defect, result.id,
                                call_line(*result.call))});
  }
  auto defects = report.defects;
  std::ranges::stable_sort(defects, std::greater(),
                           [&](const DefectFinding& defect) { return cases[defect.id]; });
  Section section{"defects", "Known LibTorch defects", {}, {"defect", "cases", "what goes wrong"}};
  size_t unmet = 0;
  for (const auto& [id, present, affects, link] : defects) {
    if (!present) {
      section.rows.push_back(
          {id, std::to_string(cases[id]), "listed for this build, but does not fail here"});
    } else if (cases[id] == 0) {
      ++unmet;
    } else {
      section.rows.push_back({id, std::to_string(cases[id]),
                              std::string(trimmed(fmt::format("{} {}", affects, link)))});
      add_new(section.lines, calls[id]);
    }
  }
  if (unmet > 0)
    section.lines.push_back(counted(unmet, "defect") +
                            " that no case met; report.json names every one");
  return section;
}

Section answer_section(const Answers& answers) {
  return {"answers",
          "Answers",
          {fmt::format("hardware: {} ({})", name_of(answers.hardware), answers.hardware_reason),
           fmt::format("software: {} ({})", name_of(answers.software), answers.software_reason)}};
}

Section suite_section(const Summary& summary) {
  Section section{"suites", "Suites", {}, {"suite", "results"}};
  for (const auto& [suite, counts] : summary.suites)
    section.rows.push_back({suite, describe(counts)});
  return section;
}

Section workload_section(const Summary& summary) {
  constexpr std::array kMeanings = {"derived bound", "estimated bound (weaker)", "unchecked"};
  Section section{
      "workload", "Workload", {}, {"check", "results", "calls of the step", "time of the step"}};
  for (const auto& [bound, distinct, calls, time] :
       summary.workload.value_or(std::vector<BoundShare>()))
    section.rows.push_back({kMeanings.at(static_cast<size_t>(bound)), std::to_string(distinct),
                            fmt::format("{:.1f}%", 100 * calls),
                            time ? fmt::format("{:.1f}%", 100 * *time) : "unknown"});
  return section;
}

Section host_section(const Report& report, const Summary& summary) {
  Section section{"hosts", "Hosts", {}, {"host", "verdict", "devices", "results", "why"}};
  for (size_t i = 0; i < report.hosts.size(); ++i) {
    const auto& own = summary.hosts.at(i);
    const auto& host = report.hosts[i];
    const auto& peers = host.run.blocked_by;
    section.rows.push_back(
        {host.machine.host, std::string(name_of(own.verdict)),
         std::to_string(host.run.devices.size()), describe(own.counts),
         own.reasons.empty() && peers ? "blocked by " + some_of(*peers) : some_of(own.reasons, 1)});
  }
  std::ranges::stable_partition(section.rows, [](const Row& row) { return row[1] != "pass"; });
  return section;
}

/// The measurements of one benchmark.
using SameBenchmark = std::vector<const Benchmark*>;

std::vector<SameBenchmark> by_benchmark(const Report& report) {
  std::vector<SameBenchmark> groups;
  std::map<std::pair<std::string, std::string>, size_t> places;
  for (const auto& benchmark : report.benchmarks) {
    const auto [place, is_new] = places.try_emplace({benchmark.id, benchmark.unit}, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(&benchmark);
  }
  std::ranges::stable_sort(
      groups, {}, [](const SameBenchmark& group) { return benchmark_rank(group.front()->id); });
  return groups;
}

/// `cuda:0`, `8 devices together`, or `each of 28 pairs`.
std::string measured_on(const SameBenchmark& group) {
  const auto& first = *group.front();
  const size_t width = first.devices.size();
  if (group.size() == 1)
    return width > 2 ? fmt::format("{} devices together", width)
                     : place_of(first.host, first.devices);
  constexpr std::array kNouns = {"hosts", "devices", "pairs", "groups"};
  return fmt::format("each of {} {}", group.size(), kNouns.at(std::min(width, kNouns.size() - 1)));
}

std::string further_figures(const Benchmark& benchmark) {
  std::vector<std::string> also;
  if (benchmark.spread) also.push_back(fmt::format("spread {:.1f}%", 100 * *benchmark.spread));
  for (const auto& [name, value] : benchmark.figures.value_or(std::map<std::string, double>())) {
    // The bus bandwidth is the rate itself.
    if (name != "bytes" && name != "bus_bandwidth")
      also.push_back(fmt::format("{} {}", name, figure_text(value)));
  }
  if (const auto transport = benchmark.transport.value_or(""); !transport.empty())
    also.push_back("via " + transport);
  return some_of(also);
}

Section benchmark_section(const Report& report) {
  Section section{
      "benchmarks", "Benchmarks", {}, {"benchmark", "median", "slowest", "on", "id", "also"}};
  for (auto& group : by_benchmark(report)) {
    std::ranges::stable_sort(group, {}, &Benchmark::value);
    const auto& slowest = *group.front();
    const double usual = median(transformed(group, &Benchmark::value));
    const auto threads =
        slowest.threads ? " on " + counted(static_cast<size_t>(*slowest.threads), "thread") : "";
    section.rows.push_back(
        {benchmark_name(slowest.id),
         fmt::format("{} {}{}", figure_text(usual), slowest.unit, threads),
         group.size() == 1 ? ""
                           : fmt::format("{} on {}", figure_text(slowest.value),
                                         place_of(slowest.host, slowest.devices)),
         measured_on(group), slowest.id, further_figures(*group[group.size() / 2])});
  }
  if (std::ranges::all_of(section.rows, [](const Row& row) { return row[2].empty(); })) {
    section.columns.erase(section.columns.begin() + 2);
    for (auto& row : section.rows) row.erase(row.begin() + 2);
  }
  return section;
}

Section sensor_section(const Report& report) {
  Section section{"sensors", "Sensors", {}, {"id", "on", "first", "last", "highest"}};
  for (const auto& series : report.series) {
    if (series.values.empty() || series.unit.ends_with("/s")) continue;
    const auto shown = [&](double value) { return fmt::format("{:.0f} {}", value, series.unit); };
    section.rows.push_back({series.id, qualified(series.host, series.device),
                            shown(series.values.front()), shown(series.values.back()),
                            shown(std::ranges::max(series.values))});
  }
  return section;
}

/// An acceptance of some devices is not one of the node.
std::string share_of_devices(const Report& report) {
  const auto& backend = backend_under_test(report);
  const auto all = std::max<ptrdiff_t>(backend.on_bus, std::ssize(backend.devices));
  const auto tested = std::ssize(report.run.devices);
  const bool is_partial = report.run.command == Program::kAccept && tested > 0 && tested < all &&
                          !backend.logical_devices;
  return is_partial ? fmt::format(" ({} of {} devices)", tested, all) : "";
}

}  // namespace

std::string figure_text(double value) {
  const bool is_large = value >= 1e3 && value < 1e12;
  return is_large ? fmt::format("{:.0f}", value) : fmt::format("{:.4g}", value);
}

std::string run_heading(const Report& report) {
  const auto& run = report.run;
  const auto devices = run.devices.empty() ? run.backend : joined(run.devices, " ");
  const auto& torch = report.machine.torch.version;
  const auto cases =
      run.workload ? "workload " + run.workload->name : fmt::format("level {}", name_of(run.level));
  return fmt::format("{}: {}, LibTorch {}, {}, seed {}", host_label(report), devices,
                     torch.empty() ? "unknown" : torch, cases, run.seed);
}

std::string caveats(const RunInfo& run) {
  std::string text;
  if (run.simulated) text += " (SIMULATED devices)";
  if (!run.injected.empty()) text += " (INJECTED fault " + run.injected + ")";
  if (run.processor_only) text += " (only the processor was checked)";
  if (const auto share = share_within_budget(run); run.budget)
    text += fmt::format(" (within --budget{}{})", share.empty() ? "" : ": ", share);
  if (const auto& torch = run.other_torch) {
    text += fmt::format(" (LibTorch {}; WARNING: not the active Python's torch {})", torch->checked,
                        torch->active);
  }
  return text;
}

std::string partial_note(size_t reports) {
  return reports == 0 ? "" : fmt::format("; {} covered only a selection of the cases", reports);
}

std::string result_heading(const CaseResult& result) {
  return fmt::format("{} {} on {}{}", name_of(result.status), result.id,
                     place_of(result.host, result.devices),
                     result.shared_device ? " (shared)" : "");
}

std::vector<std::string> policy_lines(const Report& report) {
  std::map<std::string, size_t> waived;
  for (const auto& result : report.cases) {
    if (result.waiver) ++waived[result.waiver->reason];
  }
  auto lines = report.policy ? report.policy->notes : std::vector<std::string>();
  for (const auto& [reason, count] : waived)
    lines.push_back(fmt::format("{} waived: {}", counted(count, "failure"), reason));
  return lines;
}

std::vector<std::string> baseline_lines(const Report& report) {
  std::vector<std::string> lines;
  const auto add = [&](const Report& part) {
    if (!part.baseline || part.baseline->differences.empty()) return;
    lines.push_back(
        fmt::format("{} was recorded on a different stack than that of {}, and was not applied: {}",
                    part.baseline->file, part.machine.host, some_of(part.baseline->differences)));
  };
  add(report);
  std::ranges::for_each(report.hosts, add);
  const auto expected = std::ranges::count_if(
      report.cases, [](const CaseResult& result) { return result.defect == kBaselineDefect; });
  if (report.baseline && (expected > 0 || lines.empty()))
    lines.push_back(fmt::format("{} expects {} that occurred", report.baseline->file,
                                counted(static_cast<size_t>(expected), "failure")));
  return lines;
}

Document document_of(const Report& report, const Summary& summary) {
  auto totals = fmt::format("{} in {:.1f} s", describe(summary.counts), report.run.seconds);
  if (!summary.configuration.empty())
    totals += fmt::format(" (of these, configuration only: {})", describe(summary.configuration));
  totals += fmt::format("; hardware {}, software {}", name_of(summary.answers.hardware),
                        name_of(summary.answers.software));
  auto reasons = summary.reasons;
  if (!summary.suspects.empty())
    reasons.insert(reasons.begin(), "at fault: " + some_of(summary.suspects));
  const auto& acceptance = summary.acceptance;
  if (acceptance) reasons = acceptance_reasons(report, summary);
  auto not_tested = summary.not_tested;
  if (const auto& run = report.run;
      run.level == Level::kSmoke && run.command == Program::kRun && !run.passive && !run.workload)
    not_tested.emplace_back(
        "smoke misses faults that standard catches; do not accept hardware based on it");
  return {outcome_of(summary),
          (acceptance ? answer_word(acceptance->answer) : verdict_word(summary.verdict)) +
              share_of_devices(report) + caveats(report.run),
          run_heading(report),
          totals,
          reasons,
          {acceptance_section(report, summary),
           answer_section(summary.answers),
           parts_section(report, summary),
           host_section(report, summary),
           {"failures", "Failures", failure_lines(report), {}, {}, kFailuresShown},
           benchmark_section(report),
           defect_section(report),
           {"hazards", "Hazards (intended by PyTorch; they fail nothing)", hazard_lines(report)},
           {"baseline", "Baseline", baseline_lines(report)},
           {"policy", "Policy", policy_lines(report)},
           {"warnings", "Warnings", warning_lines(report)},
           {"replaced", "Operators that plug-ins replaced",
            report.run.replaced_operators.value_or(std::vector<std::string>())},
           suite_section(summary),
           workload_section(summary),
           sensor_section(report),
           {"fallbacks", "Ran on the host, not the device", tally_lines(summary.host_fallbacks)},
           {"skipped", "Skipped", grouped_by_reason(report, Status::kSkip)},
           {"not-run", "Not run", grouped_by_reason(report, Status::kNotRun)},
           {"not-tested", "Not tested", not_tested}}};
}

}  // namespace assay
