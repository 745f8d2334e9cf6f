#include "reports/policy/gate.h"

#include <fmt/format.h>

#include <algorithm>

#include "reports/analysis/coverage.h"
#include "reports/analysis/saved_reports.h"
#include "reports/analysis/suspects.h"
#include "reports/base/errors.h"
#include "reports/base/json.h"
#include "reports/base/text.h"
#include "reports/formats/junit.h"
#include "reports/formats/run_document.h"

namespace assay {
namespace {

json::Value gate_entry(const Report& report, const Summary& summary) {
  return {{"host", report.machine.host},
          {"command", name_of(report.run.command)},
          {"verdict", name_of(summary.verdict)},
          {"hardware", name_of(summary.answers.hardware)},
          {"software", name_of(summary.answers.software)},
          {"reasons", summary.reasons},
          {"breaches", json::encode(report.policy.value_or(PolicyResult()).violations)},
          {"failures", json::encode(summary.failures)},
          {"suspects", summary.suspects},
          {"drain_reason", summary.drain_reason}};
}

}  // namespace

Decision gate(const std::optional<Policy>& given, const std::optional<Baseline>& baseline,
              const std::vector<std::filesystem::path>& files, std::time_t now) {
  auto reports = transformed(files, read_report_briefly);
  const auto policy = given.value_or(Policy{.file = "the default policy"});
  for (auto& report : reports) {
    if (!given && report.policy) {
      throw BadInput(fmt::format("the report of {} was held to {}; give gate a --policy too",
                                 host_label(report), report.policy->file));
    }
    if (baseline) baseline->apply(report);
  }
  apply_policy(policy, reports, now);
  const auto summaries = transformed(reports, summarize);

  Decision decision{.junit = to_junit(reports, summaries),
                    .drain_reasons = drain_lines(reports, summaries)};
  auto& document = decision.document;
  Section judged{"reports",
                 "Reports",
                 {},
                 {"host", "command", "verdict", "hardware", "software", "results", "file"}};
  Section failures{"failures", "Failures", {}, {}, {}, 20};
  Section notes{"policy", "Policy"};
  RunInfo worst;
  size_t partial = 0;
  auto entries = json::Value::array();
  for (size_t i = 0; i < reports.size(); ++i) {
    const auto& [report, summary] = std::tie(reports[i], summaries[i]);
    const auto host = host_label(report);
    judged.rows.push_back({host, std::string(name_of(report.run.command)),
                           std::string(name_of(summary.verdict)),
                           std::string(name_of(summary.answers.hardware)),
                           std::string(name_of(summary.answers.software)), describe(summary.counts),
                           files[i].string()});
    for (const auto& reason : summary.reasons)
      add_new(document.reasons, {fmt::format("{}: {}", host, reason)});
    for (const auto& result : report.cases) {
      if (is_failure(result.status))
        failures.lines.push_back(
            fmt::format("{}: {}\n  {}", host, result_heading(result), first_line(result.message)));
    }
    add_new(notes.lines, baseline_lines(report));
    add_new(notes.lines, policy_lines(report));
    add_new(decision.gaps, gaps_with_hosts(report));
    partial += report.run.is_partial() ? 1 : 0;
    worst.take_caveats_of(report.run);

    auto entry = gate_entry(report, summary);
    entry["file"] = files[i].string();
    for (size_t h = 0; h < report.hosts.size(); ++h)
      entry["hosts"].push_back(gate_entry(report.hosts[h], summary.hosts.at(h)));
    entries.push_back(std::move(entry));
  }

  const auto count = [&](Verdict verdict) {
    return std::ranges::count(summaries, verdict, &Summary::verdict);
  };
  if (count(Verdict::kFail) > 0) {
    document.verdict = Verdict::kFail;
  } else if (count(Verdict::kIncomplete) == 0) {
    document.verdict = Verdict::kPass;
  }
  document.title = verdict_word(document.verdict) + caveats(worst);
  document.subject = "Gate by " + policy.file;
  document.totals = fmt::format("{} of {} passed the gate", count(Verdict::kPass),
                                counted(reports.size(), "report")) +
                    partial_note(partial);
  decision.json = json::dump({{"schema", "assay.gate/1"},
                              {"verdict", name_of(document.verdict)},
                              {"policy", policy.file},
                              {"notes", notes.lines},
                              {"reports", entries}},
                             2) +
                  "\n";
  document.sections = {failures, notes, judged};
  return decision;
}

}  // namespace assay
