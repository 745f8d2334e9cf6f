#include "reports/analysis/verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "reports/analysis/acceptance.h"
#include "reports/analysis/coverage.h"
#include "reports/analysis/replay_shares.h"
#include "reports/analysis/suspects.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"
#include "reports/model/hosts.h"
#include "reports/model/published.h"

namespace assay {
namespace {

/// A kernel that declines its arguments is passed over, so attention can pass without it.
std::vector<std::string> unused_attention_kernels(const Report& report) {
  const auto& backend = backend_under_test(report);
  // Logical devices are one processor, so a kernel that ran on one has run on all.
  const auto chip = [&](const std::string& label) { return backend.logical_devices ? "" : label; };
  std::set<std::pair<std::string, std::string>> used;
  for (const auto& result : report.cases) {
    if (!result.attention_kernels || result.devices.empty()) continue;
    for (const auto& kernel : *result.attention_kernels)
      used.emplace(kernel, chip(result.devices.front()));
  }
  std::map<std::string, std::vector<std::string>> unused;
  for (const auto& device : backend.devices) {
    const auto label = backend.label(device.index);
    if (!contains(report.run.devices, label)) continue;
    for (const auto& kernel : device.attention_kernels.value_or(std::vector<std::string>())) {
      if (!used.contains({kernel, chip(label)})) unused[kernel].push_back(label);
    }
  }
  std::vector<std::string> lines;
  lines.reserve(unused.size());
  for (const auto& [kernel, devices] : unused)
    lines.push_back(
        fmt::format("the {} attention kernel: it never ran on {}", kernel, some_of(devices)));
  return lines;
}

/// What a backend from outside LibTorch lacks, or keeps out of sight.
std::vector<std::string> limits_of(const BackendInfo& backend) {
  std::vector<std::string> lines = {
      "whether an operator ran on the host, unless through LibTorch's cpu_fallback"};
  if (backend.on_processor)
    lines.push_back(fmt::format(
        "any real accelerator: the processor stands in for the devices of {}", backend.name));
  if (backend.no_collectives)
    lines.push_back("training on several devices: " + *backend.no_collectives);
  for (const auto& device : backend.devices) {
    for (const auto& [name, support] :
         {std::pair("fp16", device.fp16), {"bf16", device.bf16}, {"fp64", device.fp64}}) {
      if (support == Support::kNone)
        add_new(lines, {fmt::format("{}: {} has none", name, device.name)});
    }
    if (!backend.on_processor && backend.devices.size() > 1 && device.uuid.empty() &&
        device.bus_id.empty())
      add_new(lines, {"whether each process got the device that it asked for: they have no UUID"});
    for (const auto& [cases, reason] : device.unsupported.value_or(Params()))
      add_new(lines, {fmt::format("{}: {}", cases, reason)});
  }
  return lines;
}

std::vector<std::string> untested_hardware(const Report& report) {
  std::vector<std::string> lines;
  if (report.run.simulated) lines.emplace_back("any real accelerator: the devices are simulated");
  for (const auto& backend : report.machine.backends) {
    if (!backend.available) {
      lines.push_back(fmt::format("the {} backend: {}", backend.name, backend.reason));
    } else if (backend.name != report.run.backend) {
      lines.push_back(fmt::format("the {} backend: not selected", backend.name));
    } else if (!backend.logical_devices) {
      if (backend.external) add_new(lines, limits_of(backend));
      if (const auto unseen = backend.on_bus - cards_in(backend); unseen > 0) {
        lines.push_back(fmt::format("{} on the PCI bus that {} does not offer to this process",
                                    counted(static_cast<size_t>(unseen), "device"), backend.name));
      }
      for (const auto& device : backend.devices) {
        const auto label = backend.label(device.index);
        if (!contains(report.run.devices, label)) {
          lines.push_back(label + ": not selected");
        }
      }
    }
  }
  return lines;
}

std::vector<std::string> beyond_the_acceptance(const Report& report) {
  std::vector<std::string> lines;
  for (const auto& device : backend_under_test(report).devices) {
    if (published_model(device) == nullptr)
      add_new(lines,
              {device.name + " against its published speed and links: assay has none for it"});
  }
  for (const auto stage : kStages) {
    if (const int left = report.run.unreached(stage); left > 0)
      lines.push_back(fmt::format("{} of `assay {}` that did not fit --duration",
                                  counted(static_cast<size_t>(left), "case"), name_of(stage)));
  }
  return lines;
}

std::vector<std::string> not_tested(const Report& report, const Summary& summary) {
  auto lines = untested_hardware(report);
  if (report.run.passive) {
    lines.emplace_back("whether any device computes: --passive only takes readings");
  } else {
    for (const auto& device : unproven_devices(report))
      lines.push_back(device + ": it passed no case that runs a kernel");
  }
  const bool is_about_attention = std::ranges::any_of(report.cases, [](const CaseResult& result) {
    return family_of(result.id) == "operators.attention";
  });
  if (is_about_attention) add_new(lines, unused_attention_kernels(report));
  if (const auto& peers = report.run.blocked_by)
    lines.push_back("cases across hosts: blocked by " + some_of(*peers));
  if (std::ranges::any_of(report.cases,
                          [](const auto& result) { return result.shared_device.has_value(); }))
    lines.emplace_back("links between devices, in the cases whose ranks shared one");
  if (const auto& python = report.machine.python) {
    for (const auto& [name, remedy] : python->lacks)
      lines.push_back(fmt::format("the cases that need {}: {}", name, remedy));
  }
  for (const auto& [suite, counts] : summary.suites) {
    if (counts.size() == 1 && count_of(counts, Status::kSkip) > 0) {
      lines.push_back(fmt::format("the {} suite: every case was skipped", suite));
    }
  }
  const auto& run = report.run;
  if (!run.filters.empty()) {
    lines.push_back(fmt::format("cases outside --filter {}", fmt::join(run.filters, " ")));
  }
  if (!run.excludes.empty()) {
    lines.push_back(fmt::format("cases under --exclude {}", fmt::join(run.excludes, " ")));
  }
  if (const int left = run.unreached(Program::kRun); run.budget && left > 0)
    lines.push_back(counted(static_cast<size_t>(left), "case") + " that did not fit --budget");
  add_new(lines, beyond_the_workload(report));
  if (run.command == Program::kAccept) add_new(lines, beyond_the_acceptance(report));
  if (run.level != Level::kDeep && has_stage(run.command, Program::kRun) && !run.passive &&
      !run.workload) {
    lines.push_back(fmt::format("cases beyond --level {}", name_of(run.level)));
  }
  return lines;
}

Summary tally(const Report& report) {
  Summary summary{.suites = counts_by_suite(report),
                  .lengths = list_lengths(report),
                  .workload = bound_shares(report)};
  summary.counts = total_of(summary.suites);
  for (const auto& result : report.cases) {
    const std::string status(name_of(result.status));
    if (result.kind == CaseKind::kConfiguration) ++summary.configuration[status];
    if (const auto& name = result.missing_operator) ++summary.unimplemented[*name];
    for (const auto& name : result.host_fallbacks.value_or(std::vector<std::string>()))
      ++summary.host_fallbacks[name];
    if (is_failure(result.status)) {
      summary.failures.push_back({result.id, result.host, result.devices, result.status,
                                  result.cause.value_or(Cause::kUnknown)});
    }
  }
  return summary;
}

/// Adds the hosts' summaries, and their reasons to the job's.
void summarize_hosts(const Report& job, Summary& summary) {
  constexpr size_t kMostNamed = 32;
  size_t bad = 0;
  for_each_host(job, [&](const Report& host) {
    const auto& own = summary.hosts.emplace_back(summarize(host));
    if (summary.not_tested.size() < kMostNamed) add_new(summary.not_tested, own.not_tested);
    if (own.verdict != Verdict::kPass && ++bad <= kMostNamed)
      summary.reasons.push_back(fmt::format("{}: {}", host.machine.host, some_of(own.reasons, 3)));
  });
  if (bad > kMostNamed) summary.reasons.push_back("and " + counted(bad - kMostNamed, "more host"));
}

}  // namespace

Summary summarize(const Report& report) {
  auto summary = tally(report);
  auto& reasons = summary.reasons;
  if (const size_t failures = failures_in(summary.counts); failures > 0)
    reasons.push_back(counted(failures, "case") + " failed");
  if (report.policy) {
    for (const auto& violation : report.policy->violations)
      reasons.push_back(fmt::format("policy {}: {}", violation.rule, violation.message));
  }
  bool failed = !reasons.empty();
  if (!report.policy || !report.policy->allows_incomplete || checked_nothing(summary.counts))
    add_new(reasons, gaps_of(report));
  if (report.policy && report.policy->unanswered) add_new(reasons, *report.policy->unanswered);
  if (report.hosts.empty()) {
    summary.not_tested = not_tested(report, summary);
  } else {
    summarize_hosts(report, summary);
    failed = failed || std::ranges::count(summary.hosts, Verdict::kFail, &Summary::verdict) > 0;
  }
  if (reasons.empty()) {
    summary.verdict = Verdict::kPass;
  } else {
    if (failed) summary.verdict = Verdict::kFail;
    summary.suspects = find_suspects(summary.failures);
    summary.drain_reason = drain_reason(report, summary);
  }
  summary.answers = find_answers(report, summary);
  if (report.run.command == Program::kAccept)
    summary.acceptance = decide_acceptance(report, summary);
  return summary;
}

std::map<std::string, size_t> list_lengths(const Report& report) {
  size_t findings = 0;
  for (const auto& backend : report.machine.backends) findings += backend.findings.size();
  return {{"benchmarks", report.benchmarks.size()},
          {"devices", report.run.devices.size()},
          {"excludes", report.run.excludes.size()},
          {"filters", report.run.filters.size()},
          {"findings", findings},
          {"fingerprints", report.fingerprints.size()},
          {"hosts", report.hosts.size()},
          {"problems", report.run.problems.size()},
          {"series", report.series.size()}};
}

Verdict outcome_of(const Summary& summary) {
  constexpr std::array kOutcomes = {Verdict::kPass, Verdict::kIncomplete, Verdict::kFail};
  return summary.acceptance ? kOutcomes.at(static_cast<size_t>(summary.acceptance->answer))
                            : summary.verdict;
}

int exit_code(Verdict verdict) {
  if (verdict == Verdict::kPass) return kExitPass;
  return verdict == Verdict::kFail ? kExitFail : kExitIncomplete;
}

}  // namespace assay
