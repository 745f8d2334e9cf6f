#include "reports/verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "reports/blame.h"
#include "reports/errors.h"
#include "reports/hosts.h"
#include "reports/text.h"

namespace assay {
namespace {

/// The slices of a GPU have one address.
ptrdiff_t cards_in(const BackendInfo& backend) {
  std::set<std::string> cards;
  for (const auto& device : backend.devices)
    cards.insert(device.bus_id.empty() ? std::to_string(device.index) : device.bus_id);
  return std::ssize(cards);
}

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
    if (std::ranges::count(report.run.devices, label) == 0) continue;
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

std::vector<std::string> untested_hardware(const Report& report) {
  std::vector<std::string> lines;
  if (report.run.simulated) lines.emplace_back("any real accelerator: the devices are simulated");
  for (const auto& backend : report.machine.backends) {
    if (!backend.available) {
      lines.push_back(fmt::format("the {} backend: {}", backend.name, backend.reason));
    } else if (backend.name != report.run.backend) {
      lines.push_back(fmt::format("the {} backend: not selected", backend.name));
    } else if (!backend.logical_devices) {
      if (backend.external)
        lines.emplace_back(
            "whether an operator ran on the host, unless through LibTorch's cpu_fallback");
      if (const auto unseen = backend.on_bus - cards_in(backend); unseen > 0) {
        lines.push_back(fmt::format("{} on the PCI bus that {} does not offer to this process",
                                    counted(static_cast<size_t>(unseen), "device"), backend.name));
      }
      for (const auto& device : backend.devices) {
        const auto label = backend.label(device.index);
        if (std::ranges::find(report.run.devices, label) == report.run.devices.end()) {
          lines.push_back(label + ": not selected");
        }
      }
    }
  }
  return lines;
}

std::vector<std::string> not_tested(const Report& report, const Summary& summary) {
  auto lines = untested_hardware(report);
  if (report.run.passive) {
    lines.emplace_back("whether any device computes: --passive only takes readings");
  } else {
    for (const auto& device : unproven_devices(report))
      lines.push_back(device + ": no case that computes passed there");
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
  if (run.level != Level::kDeep && run.command == Program::kRun && !run.passive) {
    lines.push_back(fmt::format("cases beyond --level {}", name_of(run.level)));
  }
  return lines;
}

bool skipped_all_that_compute(const Report& report) {
  bool any = false;
  for (const auto& result : report.cases) {
    if (result.kind != CaseKind::kCompute) continue;
    if (result.status != Status::kSkip) return false;
    any = true;
  }
  return any;
}

/// The operator whose lack skipped the case.
std::optional<std::string> lacking_operator(const CaseResult& result) {
  if (result.status != Status::kSkip || !result.message.starts_with(kNotImplemented))
    return std::nullopt;
  return first_line(result.message).substr(std::string_view(kNotImplemented).size());
}

/// A backend that cannot take a single training step must not pass on what is left.
std::vector<std::string> suites_lost_to_missing_operators(const Report& report) {
  std::map<std::string_view, std::string> lost;
  for (const auto& result : report.cases) {
    if (const auto name = lacking_operator(result)) lost.emplace(suite_of(result.id), *name);
  }
  for (const auto& result : report.cases) {
    if (result.status == Status::kPass && result.kind == CaseKind::kCompute)
      lost.erase(suite_of(result.id));
  }
  std::vector<std::string> reasons;
  reasons.reserve(lost.size());
  for (const auto& [suite, name] : lost)
    reasons.push_back(
        fmt::format("no case of the {} suite could run: {} is not implemented", suite, name));
  return reasons;
}

Summary tally(const Report& report) {
  Summary summary;
  for (const auto status : spellings(Status{})) summary.counts[std::string(status)] = 0;
  for (const auto& result : report.cases) {
    const std::string status(name_of(result.status));
    ++summary.counts[status];
    ++summary.suites[std::string(suite_of(result.id))][status];
    if (result.kind == CaseKind::kConfiguration) ++summary.configuration[status];
    if (const auto name = lacking_operator(result)) ++summary.unimplemented[*name];
    for (const auto& name : result.host_fallbacks.value_or(std::vector<std::string>()))
      ++summary.host_fallbacks[name];
    if (is_failure(result.status)) {
      summary.failures.push_back({result.id, result.host, result.devices, result.status,
                                  result.cause.value_or(Cause::kUnknown)});
    }
  }
  const auto add_omitted = [&](const Report& part) {
    if (!part.omitted) return;
    for (const auto& [suite, counts] : part.omitted->suites) {
      for (const auto& [status, count] : counts) {
        summary.counts[status] += count;
        summary.suites[suite][status] += count;
      }
    }
  };
  add_omitted(report);
  std::ranges::for_each(report.hosts, add_omitted);
  return summary;
}

bool checked_nothing(const StatusCounts& counts) {
  using enum Status;
  return count_of(counts, kPass) + count_of(counts, kKnown) + count_of(counts, kWaived) == 0;
}

std::vector<std::string> find_gaps(const Report& report, const StatusCounts& counts) {
  auto reasons = report.run.problems;
  if (const int left = count_of(counts, Status::kNotRun); left > 0) {
    reasons.push_back(counted(static_cast<size_t>(left), "case") + " did not run");
  }
  // Failures explain the rest, and each host of a job answers for itself.
  if (!reasons.empty() || failures_in(counts) > 0 || !report.hosts.empty()) return reasons;
  if (checked_nothing(counts)) return {"nothing was checked"};
  if (skipped_all_that_compute(report)) return {"every case that computes was skipped"};
  reasons = suites_lost_to_missing_operators(report);
  if (!reasons.empty() || !report.run.filters.empty()) return reasons;

  for (const auto& device : unproven_devices(report)) {
    reasons.push_back(device +
                      (report.run.passive ? " gave no reading" : " passed no case that computes"));
  }
  const auto& backend = backend_under_test(report);
  if (backend.external && backend.collectives.empty() && report.run.devices.size() > 1 &&
      !report.run.passive) {
    reasons.push_back(backend.name +
                      " has no process group, so its devices did not train together; "
                      "add --plugin python:torch or the vendor's module, or select one device");
  }
  return reasons;
}

/// Adds the hosts' summaries, and their reasons to the job's.
void summarize_hosts(const Report& job, Summary& summary) {
  constexpr size_t kMostNamed = 32;
  size_t bad = 0;
  for (const auto& host : hosts_of(job)) {
    const auto& own = summary.hosts.emplace_back(summarize(host));
    if (summary.not_tested.size() < kMostNamed) add_new(summary.not_tested, own.not_tested);
    if (own.verdict != Verdict::kPass && ++bad <= kMostNamed)
      summary.reasons.push_back(fmt::format("{}: {}", host.machine.host, some_of(own.reasons, 3)));
  }
  if (bad > kMostNamed) summary.reasons.push_back("and " + counted(bad - kMostNamed, "more host"));
}

}  // namespace

std::vector<std::string> unproven_devices(const Report& report) {
  const auto& backend = backend_under_test(report);
  std::set<std::string> proven;
  for (const auto& result : report.cases) {
    const bool was_read = report.run.passive && result.status == Status::kPass;
    if (was_read || proves_its_devices(result, backend))
      proven.insert(result.devices.begin(), result.devices.end());
  }
  if (backend.logical_devices && !proven.empty()) return {};
  auto devices = report.run.devices;
  std::erase_if(devices, [&](const auto& device) { return proven.contains(device); });
  return devices;
}

size_t failures_in(const StatusCounts& counts) {
  size_t failures = 0;
  for (const auto& [status, count] : counts) {
    if (is_failure(from_name<Status>(status).value_or(Status::kFail)))
      failures += static_cast<size_t>(count);
  }
  return failures;
}

int count_of(const StatusCounts& counts, Status status) {
  const auto found = counts.find(std::string(name_of(status)));
  return found == counts.end() ? 0 : found->second;
}

bool proves_its_devices(const CaseResult& result, const BackendInfo& backend) {
  // A backend from outside LibTorch may do no more than hold data, and compute on the host.
  constexpr std::array<std::string_view, 4> kComputing = {"accelerator.available", "operators.mm",
                                                          "bench.gemm", "burn.gemm"};
  return result.status == Status::kPass && result.kind == CaseKind::kCompute &&
         !result.host_fallbacks &&
         (!backend.external || std::ranges::count(kComputing, family_of(result.id)) > 0);
}

std::vector<std::string> gaps_of(const Report& report) {
  return find_gaps(report, tally(report).counts);
}

Summary summarize(const Report& report) {
  auto summary = tally(report);
  auto& reasons = summary.reasons;
  if (const size_t failures = failures_in(summary.counts); failures > 0)
    reasons.push_back(counted(failures, "case") + " failed");
  if (report.policy) {
    for (const auto& breach : report.policy->breaches)
      reasons.push_back(fmt::format("policy {}: {}", breach.rule, breach.message));
  }
  bool failed = !reasons.empty();
  if (!report.policy || !report.policy->allows_incomplete || checked_nothing(summary.counts))
    add_new(reasons, find_gaps(report, summary.counts));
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
  return summary;
}

int exit_code(Verdict verdict) {
  if (verdict == Verdict::kPass) return kExitPass;
  return verdict == Verdict::kFail ? kExitFail : kExitIncomplete;
}

std::string describe(const StatusCounts& counts) {
  std::vector<std::string> parts;
  for (const auto status : spellings(Status{})) {
    const auto found = counts.find(std::string(status));
    if (found != counts.end() && found->second > 0) {
      parts.push_back(fmt::format("{} {}", found->second, status));
    }
  }
  return parts.empty() ? "no cases" : fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace assay
