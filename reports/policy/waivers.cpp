#include "reports/policy/waivers.h"

#include <fmt/format.h>

#include <algorithm>

#include "reports/base/host_list.h"
#include "reports/base/text.h"

namespace assay {
namespace {

bool admits(const std::vector<std::string>& scope, const std::string& name) {
  return scope.empty() || any_glob_matches(scope, lowercase(name));
}

/// As in --hosts, a name without a domain stands for the host in any.
bool admits_host(const std::vector<std::string>& scope, const std::string& host) {
  return admits(scope, host) || contains(scope, short_host_name(host));
}

/// A result on several devices or hosts is in scope only if all are: any of them may be at fault.
bool is_in_scope(const Waiver& waiver, const std::vector<std::string>& devices,
                 const Report& report) {
  if (!admits(waiver.backends, report.run.backend)) return false;
  if (waiver.torch && !waiver.torch->admits(report.machine.torch.version)) return false;
  if (devices.empty())
    return waiver.devices.empty() && admits_host(waiver.hosts, report.machine.host);
  return std::ranges::all_of(devices, [&](const std::string& device) {
    const size_t slash = device.rfind('/');
    const bool has_host = slash != std::string::npos;
    return admits_host(waiver.hosts, has_host ? device.substr(0, slash) : report.machine.host) &&
           admits(waiver.devices, has_host ? device.substr(slash + 1) : device);
  });
}

}  // namespace

void Waivers::apply(Report& report) {
  for (auto& result : report.cases) {
    if (result.status == Status::kWaived)
      result.status = result.waiver.value_or(AppliedWaiver()).status;
    result.waiver.reset();
    if (!is_failure(result.status)) continue;
    const auto reading = policy_.reading_fails.find(result.id);
    // A reading that hangs or crashes has found nothing that could be a mere warning.
    if (reading != policy_.reading_fails.end() && !reading->second &&
        result.status == Status::kFail) {
      result.waiver = AppliedWaiver{result.status, "the policy makes " + result.id + " a warning"};
    } else if (const auto* waiver = find(result.id, result.devices, report)) {
      result.waiver = AppliedWaiver{result.status,
                                    fmt::format("{} (until {})", waiver->reason, waiver->expires)};
    }
    if (result.waiver) result.status = Status::kWaived;
  }
}

const Waiver* Waivers::find(const std::string& id, const std::vector<std::string>& devices,
                            const Report& report) {
  const Waiver* first = nullptr;
  for (const auto& waiver : policy_.waivers) {
    const auto matches = [&](const std::string& pattern) { return id_matches(pattern, id); };
    if (now_ >= waiver.end || std::ranges::none_of(waiver.cases, matches) ||
        !is_in_scope(waiver, devices, report))
      continue;
    used_.insert(&waiver);
    if (first == nullptr) first = &waiver;
  }
  return first;
}

std::vector<std::string> Waivers::notes() const {
  std::vector<std::string> lines;
  for (const auto& waiver : policy_.waivers) {
    if (used_.contains(&waiver)) continue;
    lines.push_back(fmt::format("the waiver of {} {}: {}", some_of(waiver.cases, 3),
                                now_ >= waiver.end ? "expired on " + waiver.expires : "is unused",
                                waiver.reason));
  }
  return lines;
}

}  // namespace assay
