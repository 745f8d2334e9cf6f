#include "harness/probe/devices.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <numeric>

#include "harness/probe/environment.h"
#include "reports/errors.h"
#include "reports/text.h"

namespace assay {
namespace {

/// LibTorch keeps a device index in 8 signed bits.
constexpr int kMostDevices = 127;

bool looks_like_uuid(const std::string& text) {
  return text.find('-') != std::string::npos &&
         std::isalnum(static_cast<unsigned char>(text.front())) != 0;
}

int find_device(const BackendInfo& backend, const std::string& name) {
  const auto index = parse_int(name);
  if (index && backend.logical_devices) return *index;
  for (const auto& device : backend.devices) {
    if (index ? device.index == *index : lowercase(device.uuid) == lowercase(name))
      return device.index;
  }
  throw Incomplete(fmt::format("device {} was asked for, but it is not among the {} of {}", name,
                               counted(backend.devices.size(), "device"), backend.name));
}

std::string why_unusable(const BackendInfo& backend) {
  auto causes = backend.findings;
  causes.push_back(backend.reason);
  return fmt::format("{}", fmt::join(causes, "; "));
}

const BackendInfo& choose_automatically(const std::vector<BackendInfo>& backends) {
  const bool any_requested = std::ranges::any_of(backends, &BackendInfo::requested);
  for (const auto& backend : backends) {
    if (backend.logical_devices || (backend.simulated && !backend.rehearsed) ||
        backend.requested != any_requested)
      continue;
    if (backend.available) return backend;
  }
  for (const auto& backend : backends) {
    if (!backend.available && backend.is_present()) {
      throw Incomplete(
          fmt::format("this machine {} {} devices, but they are unusable: {}; "
                      "to check only the processor, pass --backend cpu",
                      backend.probe_failed || backend.requested ? "may have" : "has", backend.name,
                      why_unusable(backend)));
    }
  }
  return choose_backend(backends, "cpu");
}

Target usable(Target target) {
  std::map<std::string, std::vector<int>> by_reason;
  for (const int index : target.devices) {
    if (const auto& why = target.backend.device(index).unusable) by_reason[*why].push_back(index);
  }
  if (by_reason.empty()) return target;
  const auto& [why, devices] = *by_reason.begin();
  throw Incomplete(
      fmt::format("{} cannot be tested: {}", some_of(device_labels(target.backend, devices)), why));
}

}  // namespace

DeviceRequest DeviceRequest::parse(std::string_view text) {
  text = trimmed(text);
  if (lowercase(text) == "auto" || text == "-1") return {};
  if (text.find(',') != std::string_view::npos) {
    if (text.ends_with(',')) text.remove_suffix(1);
    return of(split(text, ','));
  }
  const auto count = parse_int(text);
  if (count == 0) {
    throw BadInput(
        "devices is a count, and 0 selects nothing; for the device with index 0 write \"0,\"");
  }
  if (!count || *count < 0 || *count > kMostDevices) {
    throw BadInput(
        fmt::format("devices must be auto, a count from 1 to {} or a list such as 0,1, not \"{}\"",
                    kMostDevices, text));
  }
  return {.count = count};
}

DeviceRequest DeviceRequest::of(const std::vector<std::string>& devices) {
  DeviceRequest request;
  for (const auto& device : devices) {
    std::string name(trimmed(device));
    const auto index = parse_int(name);
    if (index ? *index < 0 || *index >= kMostDevices : !looks_like_uuid(name)) {
      throw BadInput(fmt::format("\"{}\" is neither a device index nor a UUID", name));
    }
    if (index) name = std::to_string(*index);
    if (std::ranges::find(request.list, name) != request.list.end()) {
      throw BadInput(fmt::format("device {} is repeated", name));
    }
    request.list.push_back(name);
  }
  return request;
}

std::vector<std::string> device_labels(const BackendInfo& backend,
                                       const std::vector<int>& devices) {
  std::vector<std::string> labels;
  labels.reserve(devices.size());
  for (const int index : devices) labels.push_back(backend.label(index));
  return labels;
}

const BackendInfo& choose_backend(const std::vector<BackendInfo>& backends,
                                  const std::string& name) {
  if (name == "auto") return choose_automatically(backends);
  const auto found = std::ranges::find(backends, name, &BackendInfo::name);
  if (found == backends.end() || !found->available) {
    throw Incomplete(
        fmt::format("the {} backend can not run on this system: {}", name,
                    found == backends.end() ? "it was not probed" : why_unusable(*found)));
  }
  return *found;
}

Target choose_devices(const BackendInfo& backend, const DeviceRequest& request) {
  if (request.shared && (backend.one_device_per_process || backend.exclusive))
    throw Incomplete(
        fmt::format("--share-devices: a device of {} serves one process at a time", backend.name));
  Target target{.backend = backend, .shared = request.shared};
  for (const auto& name : request.list) {
    const int index = find_device(backend, name);
    if (std::ranges::find(target.devices, index) != target.devices.end()) {
      throw BadInput(fmt::format("device {} is repeated", backend.label(index)));
    }
    target.devices.push_back(index);
  }
  if (!target.devices.empty()) return usable(target);

  const auto present = static_cast<int>(backend.devices.size());
  const int count = request.count.value_or(present);
  if (count > present && !backend.logical_devices) {
    throw Incomplete(
        fmt::format("{} devices were asked for, but {} has {}", count, backend.name, present));
  }
  target.devices.resize(static_cast<size_t>(count));
  std::iota(target.devices.begin(), target.devices.end(), 0);
  target.elastic = backend.logical_devices && !request.count;
  return usable(target);
}

}  // namespace assay
