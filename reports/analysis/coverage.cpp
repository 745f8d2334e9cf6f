#include "reports/analysis/coverage.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "reports/base/text.h"
#include "reports/model/hosts.h"
#include "reports/model/signatures.h"

namespace assay {
namespace {

std::string literal_start(const std::string& pattern) {
  return pattern.substr(0, pattern.find_first_of(kWildcards));
}

/// Whether one id could match both. A benchmark also goes by its id without `bench.`.
bool may_overlap(const std::string& first, const std::string& second) {
  const auto a = literal_start(first);
  const auto b = literal_start(second);
  const auto agree = [](const std::string& x, const std::string& y) {
    return x.starts_with(y) || y.starts_with(x);
  };
  return agree(a, b) || (a.starts_with("bench.") && agree(without_suite(a), b)) ||
         (b.starts_with("bench.") && agree(a, without_suite(b)));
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

/// A backend that cannot take a single training step must not pass on what is left.
std::vector<std::string> suites_lost(const Report& report) {
  std::map<std::string_view, std::string> lost;
  // LibTorch's own backends declare only what a model of device cannot do.
  const bool is_plugin = backend_under_test(report).external;
  for (const auto& result : report.cases) {
    if (const auto& name = result.missing_operator) {
      lost.emplace(suite_of(result.id), *name + " is not implemented");
    } else if (is_plugin && result.status == Status::kSkip && result.kind == CaseKind::kCompute &&
               result.message.starts_with(kDeclaredUnsupported)) {
      lost.emplace(suite_of(result.id), "the plug-in declares its cases unsupported");
    }
  }
  for (const auto& result : report.cases) {
    if (result.status == Status::kPass && result.kind == CaseKind::kCompute)
      lost.erase(suite_of(result.id));
  }
  std::vector<std::string> reasons;
  reasons.reserve(lost.size());
  for (const auto& [suite, why] : lost)
    reasons.push_back(fmt::format("no case of the {} suite could run: {}", suite, why));
  return reasons;
}

/// An abridged report has counted its results, and no longer has their ids.
std::vector<std::string> missing_cases(const Report& report) {
  std::vector<std::string> reasons;
  if (!report.run.plan || report.omitted) return reasons;
  auto present = ids_by_suite(report.cases);
  for (const auto& [suite, planned] : report.run.plan->suites) {
    if (present[suite] < planned)
      reasons.push_back(fmt::format("only {} of the {} selected cases of {} have a result",
                                    present[suite], planned, suite));
  }
  return reasons;
}

/// A filter may select cases that some devices skip, but none that pass a device by.
std::vector<std::string> devices_passed_by(const Report& report) {
  std::set<std::string> reached;
  for (const auto& result : report.cases) {
    if (result.kind == CaseKind::kCompute)
      reached.insert(result.devices.begin(), result.devices.end());
  }
  std::vector<std::string> reasons;
  if (reached.empty() || report.omitted || backend_under_test(report).logical_devices)
    return reasons;
  for (const auto& device : report.run.devices) {
    if (!reached.contains(device)) reasons.push_back(device + " has no result");
  }
  return reasons;
}

std::vector<std::string> gaps_in_devices(const Report& report) {
  const auto& run = report.run;
  if (!run.filters.empty()) return devices_passed_by(report);
  std::vector<std::string> reasons;
  for (const auto& device : unproven_devices(report))
    reasons.push_back(device +
                      (run.passive ? " gave no reading" : " passed no case that runs a kernel"));
  const auto& backend = backend_under_test(report);
  // An acceptance answers for the whole node, unless it is told otherwise.
  if (run.plan && run.plan->devices_were_named == false && backend.on_bus > cards_in(backend))
    reasons.push_back(
        fmt::format("only {} of the {} devices on the PCI bus are offered to assay; give it all, "
                    "or say so with --devices",
                    cards_in(backend), backend.on_bus));
  if (backend.external && backend.collectives.empty() && !backend.no_collectives &&
      run.devices.size() > 1 && !run.passive) {
    reasons.push_back(backend.name +
                      " has no process group, so its devices did not train together; "
                      "add --plugin python:torch or the vendor's module, or select one device");
  }
  return reasons;
}

}  // namespace

bool Scope::selects_all_of(const Scope& other) const {
  const auto is_selected = [&](const std::string& theirs) {
    return std::ranges::any_of(
        filters, [&](const std::string& own) { return own == theirs || id_matches(own, theirs); });
  };
  const auto is_shared = [&](const std::string& own) { return contains(other.excludes, own); };
  return workload == other.workload && (!budget || (other.budget && budget >= other.budget)) &&
         (!passive || other.passive) && std::ranges::all_of(excludes, is_shared) &&
         (filters.empty() ||
          (!other.filters.empty() && std::ranges::all_of(other.filters, is_selected)));
}

bool Scope::includes(const Scope& other) const {
  // Readings are the same at every level. An acceptance takes them all, and of the other cases only
  // those that fit.
  const bool is_like = command == other.command || (command == Program::kAccept && other.passive);
  return is_like && selects_all_of(other) && (level >= other.level || other.passive) &&
         (!duration || duration >= other.duration);
}

bool Scope::may_leave_out(const std::string& pattern) const {
  const auto start = literal_start(pattern);
  const bool is_one_id = pattern.find('/') != std::string::npos &&
                         pattern.find_first_of(kWildcards) == std::string::npos;
  if (is_one_id) return false;
  const bool is_of_readings =
      start.starts_with("health.") && !std::string_view("health.memory").starts_with(start);
  if (!workload.empty() && !is_of_readings && !is_of_a_workload(start) &&
      !is_of_a_workload(start + '.'))
    return true;
  const auto overlaps = [&](const std::string& exclude) { return may_overlap(pattern, exclude); };
  const auto covers = [&](const std::string& filter) { return id_matches(filter, pattern); };
  return std::ranges::any_of(excludes, overlaps) ||
         (!filters.empty() && std::ranges::none_of(filters, covers)) ||
         (passive && !is_of_readings);
}

std::string Scope::as_command() const {
  std::string text(name_of(command));
  if (!workload.empty()) text += fmt::format(" --workload (the one with digest {})", workload);
  if (workload.empty()) text += passive ? " --passive" : fmt::format(" --level {}", name_of(level));
  if (duration) text += fmt::format(" --duration {:g}", *duration);
  if (budget) text += fmt::format(" --budget {:g}", *budget);
  for (const auto& filter : filters) text += " --filter " + shell_quoted(filter);
  for (const auto& exclude : excludes) text += " --exclude " + shell_quoted(exclude);
  return text;
}

Scope scope_of(const RunInfo& run) {
  // A workload has no levels.
  return {run.command,
          run.passive,
          run.workload ? Level::kStandard : run.level,
          run.filters,
          run.excludes,
          run.plan ? run.plan->duration : std::nullopt,
          run.workload ? run.workload->digest : "",
          run.budget};
}

std::string share_within_budget(const RunInfo& run) {
  if (!run.budget || !run.plan || !run.plan->unreached || run.plan->suites.empty()) return "";
  int64_t reached = 0;
  for (const auto& [suite, count] : run.plan->suites) reached += count;
  const int64_t all = reached + run.unreached(Program::kRun);
  const bool is_filtered = !run.filters.empty() || !run.excludes.empty();
  // Rounded down, so that only the whole is 100%.
  return fmt::format("{} of the {} {}cases of {}, {}%", reached, all,
                     is_filtered ? "selected " : "", name_of(run.level),
                     100 * reached / std::max<int64_t>(all, 1));
}

std::vector<std::string> gaps_of(const Report& report) {
  const auto counts = total_of(counts_by_suite(report));
  auto reasons = report.run.problems;
  if (const int left = count_of(counts, Status::kNotRun); left > 0)
    reasons.push_back(counted(static_cast<size_t>(left), "case") + " did not run");
  // Failures explain the rest, and each host of a job answers for itself.
  if (!reasons.empty() || failures_in(counts) > 0 || !report.hosts.empty()) return reasons;
  if (checked_nothing(counts)) return {"nothing was checked"};
  if (skipped_all_that_compute(report)) return {"every case that runs a kernel was skipped"};
  for (const auto find : {missing_cases, suites_lost, gaps_in_devices}) {
    if (reasons.empty()) reasons = find(report);
  }
  return reasons;
}

std::vector<std::string> gaps_with_hosts(const Report& report) {
  auto reasons = gaps_of(report);
  for_each_host(report, [&](const Report& host) {
    for (const auto& gap : gaps_of(host)) reasons.push_back(host.machine.host + ": " + gap);
  });
  return reasons;
}

std::string first_environment_failure(const Report& report) {
  const auto first = std::ranges::find(report.cases, Cause::kEnvironment, &CaseResult::cause);
  return first == report.cases.end() ? "" : first->id + ": " + first_line(first->message);
}

std::map<std::string, int> ids_by_suite(const std::vector<CaseResult>& results) {
  auto ids = transformed(results, [](const auto& result) { return std::string_view(result.id); });
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  std::map<std::string, int> counts;
  for (const auto id : ids) ++counts[std::string(suite_of(id))];
  return counts;
}

std::map<std::string, StatusCounts> counts_by_suite(const Report& report) {
  std::map<std::string, StatusCounts> suites;
  for (const auto& result : report.cases)
    ++suites[std::string(suite_of(result.id))][std::string(name_of(result.status))];
  const auto add_omitted = [&](const Report& part) {
    if (!part.omitted) return;
    for (const auto& [suite, counts] : part.omitted->suites) {
      for (const auto& [status, count] : counts) suites[suite][status] += count;
    }
  };
  add_omitted(report);
  std::ranges::for_each(report.hosts, add_omitted);
  return suites;
}

StatusCounts total_of(const std::map<std::string, StatusCounts>& suites) {
  StatusCounts total;
  for (const auto status : spellings(Status{})) total[std::string(status)] = 0;
  for (const auto& [suite, counts] : suites) {
    for (const auto& [status, count] : counts) total[status] += count;
  }
  return total;
}

bool checked_nothing(const StatusCounts& counts) {
  using enum Status;
  return count_of(counts, kPass) + count_of(counts, kKnown) + count_of(counts, kWaived) == 0;
}

ptrdiff_t cards_in(const BackendInfo& backend) {
  std::set<std::string> cards;
  for (const auto& device : backend.devices)
    cards.insert(device.bus_id.empty() ? std::to_string(device.index) : device.bus_id);
  return std::ssize(cards);
}

bool proves_its_devices(const CaseResult& result, const BackendInfo& backend) {
  // A backend from outside LibTorch may do no more than hold data, and compute on the host.
  constexpr std::array<std::string_view, 10> kComputing = {
      "accelerator.available", "operators.mm",      "bench.gemm",           "burn.gemm",
      "workload.mm",           "workload.addmm",    "workload.convolution", "bench.workload.mm",
      "bench.workload.step",   "burn.workload.step"};
  return result.status == Status::kPass && result.kind == CaseKind::kCompute &&
         !result.host_fallbacks &&
         (!backend.external || contains(kComputing, family_of(result.id)));
}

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

}  // namespace assay
