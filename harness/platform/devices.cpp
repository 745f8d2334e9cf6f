#include "harness/platform/devices.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>

#include "harness/platform/accelerators.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"

namespace assay {
namespace {

/// LibTorch keeps a device index in 8 signed bits.
constexpr int kMostDevices = 127;

bool looks_like_uuid(const std::string& text) {
  return text.find('-') != std::string::npos &&
         std::isalnum(static_cast<unsigned char>(text.front())) != 0;
}

/// The indices of `3` or `0-3`, or a UUID as it is.
std::vector<std::string> devices_named(const std::string& name) {
  const auto ends = split(name, '-');
  const auto first = parse_int(trimmed(ends.front()));
  const auto last = parse_int(trimmed(ends.back()));
  if (ends.size() > 2 || !first || !last) {
    if (looks_like_uuid(name) && !name.ends_with('-')) return {name};
  } else if (*first <= *last && *last < kMostDevices) {
    std::vector<std::string> indices;
    for (int index = *first; index <= *last; ++index) indices.push_back(std::to_string(index));
    return indices;
  }
  throw BadInput(fmt::format("\"{}\" is neither a device index nor a UUID", name));
}

/// The setting that grants this process a GPU; empty if there is none.
std::string visibility_setting(const Environment& environment) {
  // The usual ways to grant none.
  constexpr std::array<std::string_view, 5> kNone = {"", "-1", "none", "void", "nodevfiles"};
  for (const auto& name : visibility_variables()) {
    const auto value = value_of(environment, name);
    if (!contains(kNone, lowercase(trimmed(value))))
      return fmt::format("{}={}", name, one_line(value, 80));
  }
  return "";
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
  return joined(causes, "; ");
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
  const auto count = parse_int(text);
  if (!count && text.find_first_of(",-:[") != std::string_view::npos)
    return of({std::string(text)});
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
  for (std::string_view text : devices) {
    text = trimmed(text);
    if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
    if (text.ends_with(',')) text.remove_suffix(1);
    for (const auto& entry : split(text, ',')) {
      std::string name(trimmed(entry));
      if (const size_t colon = name.find(':'); colon != std::string::npos) {
        const auto backend = lowercase(name.substr(0, colon));
        if (!request.backend.empty() && request.backend != backend)
          throw BadInput(
              fmt::format("the devices are of both {} and {}", request.backend, backend));
        request.backend = backend;
        name.erase(0, colon + 1);
      }
      for (const auto& device : devices_named(name)) {
        if (contains(request.list, device))
          throw BadInput(fmt::format("device {} is repeated", device));
        request.list.push_back(device);
      }
    }
  }
  return request;
}

std::vector<std::string> device_labels(const BackendInfo& backend,
                                       const std::vector<int>& devices) {
  return transformed(devices, [&](int index) { return backend.label(index); });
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

const BackendInfo& choose_meant_backend(const std::vector<BackendInfo>& backends,
                                        const std::string& name, const DeviceRequest& request,
                                        const Environment& environment) {
  const auto& backend = choose_backend(backends, name);
  if (name != "auto" || !backend.is_processor()) return backend;
  if (const auto card = foreign_accelerator(environment); !card.empty()) {
    throw Incomplete(fmt::format(
        "this machine has {} that no backend serves; use its vendor's LibTorch or --plugin, or to "
        "check only the processor, pass --backend {}",
        card, backend.name));
  }
  if (backend.on_processor) {
    const auto idle = std::ranges::find_if(backends, [](const BackendInfo& other) {
      return other.is_accelerator() && other.is_present();
    });
    if (idle == backends.end()) return backend;
    throw Incomplete(
        fmt::format("this machine has {0} devices, but {1} computes on the processor; "
                    "pass --backend {0}, or to check only the processor, --backend {1}",
                    idle->name, backend.name));
  }
  const auto sign = request.list.empty() ? visibility_setting(environment)
                                         : "the choice of device " + some_of(request.list);
  if (sign.empty()) return backend;
  throw Incomplete(fmt::format(
      "{} asks for a GPU, but no accelerator was found; to check only the processor, pass "
      "--backend cpu",
      sign));
}

Target choose_devices(const BackendInfo& backend, const DeviceRequest& request) {
  if (request.shared && (backend.one_device_per_process || backend.exclusive))
    throw Incomplete(
        fmt::format("--share-devices: a device of {} serves one process at a time", backend.name));
  Target target{.backend = backend, .shared = request.shared};
  for (const auto& name : request.list) {
    const int index = find_device(backend, name);
    if (contains(target.devices, index)) {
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
