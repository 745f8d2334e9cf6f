#include "harness/supervisor/schedule/plan.h"

#include <algorithm>
#include <numeric>

#include "reports/model/signatures.h"

namespace assay {
namespace {

std::vector<std::vector<int>> device_sets(const CaseSpec& spec, const Target& target) {
  const auto& needs = spec.needs;
  const auto& all = target.devices;
  const ptrdiff_t count = std::ssize(all);
  const ptrdiff_t width = std::max<ptrdiff_t>(needs.width(), needs.rank_per_device ? count : 1);
  if (needs.whole_host) return {{all.front()}};
  if (target.elastic) {
    std::vector<int> devices(static_cast<size_t>(width));
    std::iota(devices.begin(), devices.end(), 0);
    return {devices};
  }
  if (width > count && target.shared && needs.can_share() && spec.kind == CaseKind::kCompute) {
    auto devices = all;
    while (std::ssize(devices) < width) devices.push_back(devices[devices.size() - all.size()]);
    return {devices};
  }
  if (width >= count) return {all};
  std::vector<std::vector<int>> sets;
  if (needs.each_pair && !target.backend.logical_devices) {
    for (auto first = all.begin(); first != all.end(); ++first) {
      for (auto second = first + 1; second != all.end(); ++second)
        sets.push_back({*first, *second});
    }
    return sets;
  }
  for (ptrdiff_t start = 0; start < count; start += width) {
    const auto first = all.begin() + std::min(start, count - width);
    sets.emplace_back(first, first + width);
    if (target.backend.logical_devices) break;
  }
  return sets;
}

/// Why a device's vendor declares that it cannot run the case. No device is excused the basics.
std::string declared_lack(const CaseSpec& spec, const BackendInfo& backend,
                          const std::vector<int>& devices) {
  for (const int index : devices) {
    const auto& unsupported = backend.device(index).unsupported;
    if (spec.basic || !unsupported) continue;
    for (const auto& [cases, reason] : *unsupported) {
      if (id_matches(cases, spec.id)) return kDeclaredUnsupported + reason;
    }
  }
  return "";
}

}  // namespace

std::vector<WorkItem> plan(const std::vector<CaseSpec>& cases, const Target& target,
                           const std::string& torch_version) {
  std::vector<WorkItem> items;
  for (const auto& spec : cases) {
    for (const auto& devices : device_sets(spec, target)) {
      auto& item =
          items.emplace_back(WorkItem{spec, devices, spec.needs.ranks,
                                      skip_reason(spec.needs, target, devices, torch_version)});
      if (item.skip_reason.empty()) item.skip_reason = declared_lack(spec, target.backend, devices);
      const bool is_given_ranks = spec.needs.takes_running_ranks && !target.starts_cheaply();
      if (is_given_ranks) item.spec.needs.own_process = false;
      if (is_given_ranks || spec.needs.rank_per_device || spec.needs.fewer_ranks_do)
        item.ranks = static_cast<int>(devices.size());
      const bool ran = item.skip_reason.empty();
      if (ran && spec.kind == CaseKind::kConfiguration) break;
    }
  }
  return items;
}

bool any_in_python(const std::vector<CaseSpec>& cases) {
  return std::ranges::any_of(cases, [](const CaseSpec& spec) { return spec.needs.python; });
}

std::vector<CaseResult> initial_results(const std::vector<WorkItem>& items,
                                        const BackendInfo& backend, const Reproducer& reproducer) {
  std::vector<CaseResult> results;
  results.reserve(items.size());
  for (const auto& item : items) {
    results.push_back(
        {.id = item.spec.id,
         .params = item.spec.params,
         .devices = device_labels(backend, item.devices),
         .status = item.skip_reason.empty() ? Status::kNotRun : Status::kSkip,
         .kind = item.spec.kind,
         .message = item.skip_reason.empty() ? "the run ended first" : item.skip_reason,
         .reproduce = reproducer.command({&item}, backend.name),
         .call = item.spec.call});
    if (!item.skip_reason.empty()) results.back().unmet_requirement = true;
    if (item.spec.needs.whole_host) results.back().devices.clear();
    if (item.shares_a_device()) results.back().shared_device = true;
  }
  return results;
}

void subtract_case(const CaseSpec& spec, Plan& from) {
  const std::string suite(suite_of(spec.id));
  if (--from.suites[suite] <= 0) from.suites.erase(suite);
}

}  // namespace assay
