#include "harness/torch/backends/backend.h"

#include <ATen/Context.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

#include "harness/torch/backends/math_settings.h"
#include "harness/torch/compat/torch_info.h"
#include "reports/base/text.h"

namespace assay {
namespace {

struct Entry {
  std::unique_ptr<Backend> backend;
  bool simulated = false;
};

std::map<std::string, Entry>& registry() {
  static std::map<std::string, Entry> entries;
  return entries;
}

}  // namespace

MemoryStats MemoryStats::of(const std::map<std::string, int64_t>& given) {
  MemoryStats stats;
  for (const auto field : kMemoryFields) {
    if (const auto found = given.find(std::string(field)); found != given.end()) {
      stats.known.insert(*found);
    } else {
      stats.unknown.emplace_back(field);
    }
  }
  return stats;
}

void require_same_device(const DeviceInfo& probed, const DeviceInfo& held) {
  for (const auto mark : {&DeviceInfo::uuid, &DeviceInfo::bus_id}) {
    if (probed.*mark != held.*mark) {
      throw WrongDevice(
          fmt::format("the process asked for the device {}, and got {}; the devices "
                      "have changed since the probe, or the backend took another",
                      probed.*mark, (held.*mark).empty() ? "an unknown one" : held.*mark));
    }
  }
}

void Backend::seed(at::Device device, uint64_t value) {
  for (const auto owner : {at::Device(at::kCPU), device}) {
    try {
      auto generator = at::globalContext().defaultGenerator(owner);
      generator.set_current_seed(value);
    } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch): LibTorch knows of none for it
    }
  }
}

std::optional<Communicator> Backend::connect_subgroup(Rendezvous whole,
                                                      const std::vector<int>& ranks,
                                                      at::Device device) {
  const auto own = std::ranges::find(ranks, whole.rank);
  if (own == ranks.end()) return std::nullopt;
  whole.rank = static_cast<int>(own - ranks.begin());
  whole.size = static_cast<int>(ranks.size());
  whole.prefix += fmt::format("/ranks {}", fmt::join(ranks, ","));
  whole.notes_transport = false;
  return connect(whole, device);
}

BackendRegistration::BackendRegistration(const char* name, std::unique_ptr<Backend> backend,
                                         bool simulated) {
  registry()[name] = {std::move(backend), simulated};
}

std::vector<std::string> backend_names(bool simulated) {
  std::vector<std::string> names;
  for (const auto& [name, entry] : registry()) {
    if (entry.simulated == simulated) names.push_back(name);
  }
  return names;
}

Backend& find_backend(const std::string& name) { return *registry().at(name).backend; }

BackendInfo probe_backend(const std::string& name, bool passive) {
  const auto& [backend, simulated] = registry().at(name);
  const auto loaded_before = loaded_libraries();
  BackendInfo info;
  try {
    info = backend->probe();
    if (!passive && !info.devices.empty()) backend->try_capabilities(info);
  } catch (const std::exception& error) {
    info = {.reason = "its probe threw: " + first_line(error.what()), .probe_failed = true};
  }
  info.libraries = loaded_libraries();
  std::erase_if(info.libraries,
                [&](const auto& library) { return loaded_before.contains(library.first); });
  info.name = name;
  // Stand-ins for a driver say so in the one thing that every backend passes on.
  if (std::ranges::any_of(
          info.devices, [](const auto& device) { return device.name.ends_with("(rehearsed)"); })) {
    info.rehearsed = true;
    for (auto& device : info.devices) {
      auto& lacks = device.unsupported ? *device.unsupported : device.unsupported.emplace();
      lacks["recompute.layer/*/attention_dropout/*"] = "attention's dropout is not rehearsed";
      lacks["lightning.data_parallel"] = "NCCL within one process is not rehearsed";
    }
  }
  info.simulated = simulated || info.rehearsed;
  info.device_type = c10::DeviceTypeName(backend->device_type(), /*lower_case=*/true);
  info.available = info.reason.empty() && !info.devices.empty();
  if (info.available) info.settings.merge(math_settings());
  if (!info.available && info.reason.empty()) info.reason = "it has no device";
  return info;
}

}  // namespace assay
