#include "harness/torch/backends/cuda/nvidia_inventory.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>

#include "harness/platform/pci.h"
#include "harness/platform/sysfs.h"
#include "reports/base/text.h"

namespace assay {
namespace {

constexpr const char* kVisible = "CUDA_VISIBLE_DEVICES";

/// Display controllers only: NVSwitches and the cards' audio functions have the same vendor.
std::vector<PciDevice> nvidia_cards(const std::filesystem::path& root) {
  auto cards = pci_devices(root);
  std::erase_if(cards, [](const PciDevice& found) {
    return found.vendor != 0x10de || found.base_class != kPciDisplay;
  });
  return cards;
}

/// NVML hides a GPU that is not granted, as it does a GPU that failed to start.
bool is_granted(const std::filesystem::path& root, const PciDevice& card) {
  const auto facts =
      read_attribute(root / "proc/driver/nvidia/gpus" / card.address / "information");
  for (const auto& line : split(facts, '\n')) {
    if (!line.starts_with("Device Minor:")) continue;
    const auto file = root / "dev" / fmt::format("nvidia{}", trimmed(split(line, ':').back()));
    return is_granted_file(file, O_RDWR);
  }
  return false;
}

ptrdiff_t count_granted(const std::filesystem::path& root, const std::vector<PciDevice>& cards) {
  return std::ranges::count_if(cards, [&](const auto& card) { return is_granted(root, card); });
}

void find_lost_gpus(const std::vector<PciDevice>& cards, const NvmlInventory& nvml,
                    const std::filesystem::path& root, std::vector<std::string>& findings) {
  constexpr const char* kRemedy =
      "see the kernel's log for an Xid, drain the node and reset the GPU";
  findings = dropped_cards(cards, "nvidia");
  for (const auto& gpu : nvml.gpus) {
    if (!gpu.error.empty()) findings.push_back(fmt::format("{}; {}", gpu.error, kRemedy));
  }
  if (!findings.empty() || nvml.state != NvmlInventory::State::kReady) return;
  const auto granted = count_granted(root, cards);
  if (granted <= std::ssize(nvml.gpus)) return;
  for (const auto& card : cards) {
    if (std::ranges::count(nvml.gpus, card.address, &NvmlGpu::bus_id) == 0 &&
        is_granted(root, card))
      findings.push_back(
          fmt::format("the GPU at {} has dropped off the driver; {}", card.address, kRemedy));
  }
}

/// What CUDA makes of CUDA_VISIBLE_DEVICES.
struct Grant {
  std::map<std::string, const NvmlGpu*> gpus;  ///< Of each GPU or MIG device that is named.
  std::string flaw;  ///< The entry at which CUDA silently ends the list, if one names no GPU.
};

bool is_partitioned(const NvmlInventory& nvml) {
  return std::ranges::any_of(nvml.gpus, &NvmlGpu::mig);
}

/// The GPU or MIG device that an entry names, with its GPU; or nothing.
std::optional<std::pair<std::string, const NvmlGpu*>> resolve(const std::string& entry,
                                                              const std::string& first,
                                                              const NvmlInventory& nvml) {
  if (!first.starts_with("GPU-") && !first.starts_with("MIG-")) {
    char* end = nullptr;
    const auto index = std::strtoul(entry.c_str(), &end, 10);
    if (end == entry.c_str() || index >= nvml.gpus.size()) return std::nullopt;
    return {{std::to_string(index), &nvml.gpus[index]}};
  }
  if (!entry.starts_with("GPU-") && !entry.starts_with("MIG-")) return std::nullopt;
  std::vector<std::pair<std::string, const NvmlGpu*>> matches;
  for (const auto& gpu : nvml.gpus) {
    // Older drivers name a MIG device MIG-GPU-uuid/instance/instance.
    if (gpu.mig && entry.starts_with("MIG-" + gpu.uuid + "/")) return {{entry, &gpu}};
    for (const auto& uuid : entry.starts_with("MIG-") ? gpu.mig_uuids : std::vector{gpu.uuid}) {
      if (uuid.starts_with(entry)) matches.emplace_back(uuid, &gpu);
    }
  }
  return matches.size() == 1 ? std::optional(matches.front()) : std::nullopt;
}

Grant parse_grant(const std::string& text, const NvmlInventory& nvml) {
  const auto entries = split(text, ',');
  Grant grant;
  for (const auto& untrimmed : entries) {
    const std::string entry(trimmed(untrimmed));
    if (entry.empty() || entry.starts_with('-')) break;
    const auto gpu = resolve(entry, std::string(trimmed(entries.front())), nvml);
    if (!gpu) return {grant.gpus, entry};
    if (!grant.gpus.insert(*gpu).second) return {};
  }
  return grant;
}

Grant everything(const NvmlInventory& nvml) {
  Grant grant;
  for (const auto& gpu : nvml.gpus) grant.gpus[std::to_string(grant.gpus.size())] = &gpu;
  return grant;
}

/// How many slices of a GPU one process gets depends on the driver, so whole GPUs are counted.
void check_partitioned_grant(BackendInfo& info, const Grant& grant, const NvmlInventory& nvml) {
  constexpr int kFirstDriverWithSeveralSlices = 570;
  std::set<std::string> shown;
  bool any_slice = false;
  for (const auto& device : info.devices) {
    const bool is_slice = device.details.contains("mig_parent");
    shown.insert(is_slice ? device.details.at("mig_parent") : device.uuid);
    any_slice = any_slice || is_slice;
  }
  const bool hides_others =
      any_slice && parse_int(split(nvml.driver, '.').front()) < kFirstDriverWithSeveralSlices;
  std::set<const NvmlGpu*> granted;
  for (const auto& [name, gpu] : grant.gpus) {
    granted.insert(gpu);
    const auto has_name = [&prefix = name](const DeviceInfo& device) {
      return device.uuid.starts_with(prefix);
    };
    if (!hides_others && contains(gpu->mig_uuids, name) && shown.contains(gpu->uuid) &&
        std::ranges::none_of(info.devices, has_name))
      info.add_misconfiguration(
          fmt::format("{} names {}, but CUDA shows only other slices of its GPU; test it by itself",
                      kVisible, name));
  }
  // CUDA numbers GPUs otherwise than NVML, so an index does not say which one was granted.
  if (shown.size() >= granted.size()) return;
  for (const auto* gpu : granted) {
    if (shown.contains(gpu->uuid)) continue;
    if (gpu->mig && gpu->mig_uuids.empty()) {
      info.add_misconfiguration(fmt::format(
          "the GPU at {} is in MIG mode and has no slice; make one, or leave it out with {}",
          gpu->bus_id, kVisible));
    } else if (hides_others) {
      info.add_misconfiguration(fmt::format(
          "this driver shows a process one MIG slice and nothing else, so the GPU at {} cannot be "
          "tested; run once for each slice or GPU, with {}",
          gpu->bus_id, kVisible));
    } else {
      info.findings.push_back(fmt::format(
          "the driver grants the GPU at {}, but LibTorch finds nothing of it; see the kernel's log",
          gpu->bus_id));
    }
  }
}

std::string driver_trouble(const NvmlInventory& nvml) {
  switch (nvml.state) {
    case NvmlInventory::State::kNoDriver:
      return "the NVIDIA driver is not loaded; install it, or run modprobe nvidia";
    case NvmlInventory::State::kMismatch:
      return "the NVIDIA driver in the kernel does not match its libraries; reboot, or reload the "
             "nvidia module";
    case NvmlInventory::State::kBroken:
      return fmt::format("the NVIDIA driver fails: {}; see the kernel's log", nvml.error);
    default:
      return "";
  }
}

/// Holds LibTorch's count against what the driver grants this process.
void check_grant(BackendInfo& info, const NvmlInventory& nvml, const Environment& environment) {
  const bool limited = environment.contains(kVisible);
  const auto setting = fmt::format("{}=\"{}\"", kVisible, value_of(environment, kVisible));
  const auto grant = limited ? parse_grant(environment.at(kVisible), nvml) : everything(nvml);
  if (!grant.flaw.empty()) {
    info.add_misconfiguration(fmt::format(
        "{} names \"{}\", which is not among the driver's {}, so CUDA ignores it and all after it; "
        "correct the list, or look for the missing GPU",
        setting, grant.flaw, counted(nvml.gpus.size(), "GPU")));
  }
  if (grant.gpus.empty() && info.devices.empty() && (info.on_bus > 0 || !nvml.gpus.empty())) {
    info.reason = fmt::format(
        "no GPU is granted to this process{}; ask the scheduler or the container for one",
        nvml.gpus.empty() ? "" : " by " + setting);
  }
  if (info.devices.empty() || !info.findings.empty()) return;
  if (is_partitioned(nvml)) return check_partitioned_grant(info, grant, nvml);
  if (info.devices.size() < grant.gpus.size()) {
    info.findings.push_back(
        fmt::format("the driver grants {}, but LibTorch finds {}; see the kernel's log",
                    counted(grant.gpus.size(), "GPU"), info.devices.size()));
  }
}

/// CUDA numbers devices otherwise than NVML, and writes every UUID as a GPU's.
void match_by_uuid(DeviceInfo& device, const NvmlInventory& nvml) {
  const auto as_mig = "MIG-" + device.uuid.substr(device.uuid.find('-') + 1);
  for (const auto& gpu : nvml.gpus) {
    const bool is_part = contains(gpu.mig_uuids, as_mig);
    if (gpu.uuid != device.uuid && !is_part) continue;
    device.details.insert(gpu.details.begin(), gpu.details.end());
    if (gpu.mig) device.details["mig_parent"] = gpu.uuid;
    if (is_part) device.uuid = as_mig;
  }
}

}  // namespace

BackendInfo with_nvidia_inventory(BackendInfo seen, const NvmlInventory& nvml,
                                  const Environment& environment) {
  const auto root = system_root(environment);
  const auto cards = nvidia_cards(root);
  seen.on_bus = static_cast<int>(cards.size());
  find_lost_gpus(cards, nvml, root, seen.findings);
  const auto driver =
      nvml.driver.empty() ? read_attribute(root / "sys/module/nvidia/version") : nvml.driver;
  if (!driver.empty()) seen.versions["driver"] = driver;
  if (nvml.state == NvmlInventory::State::kReady) {
    seen.in_driver = static_cast<int>(nvml.gpus.size());
    for (auto& device : seen.devices) match_by_uuid(device, nvml);
    check_grant(seen, nvml, environment);
  }
  if (nvml.state == NvmlInventory::State::kNoLibrary && !environment.contains(kVisible) &&
      !seen.devices.empty()) {
    const auto granted = count_granted(root, cards);
    if (granted > std::ssize(seen.devices)) {
      seen.findings.push_back(
          fmt::format("{} GPUs are granted, but LibTorch finds {}; see the kernel's log", granted,
                      seen.devices.size()));
    }
  }
  // The libraries alone may be installed on a machine that has no GPU.
  const auto trouble = driver_trouble(nvml);
  if (!trouble.empty() && (!cards.empty() || nvml.state == NvmlInventory::State::kMismatch))
    seen.add_misconfiguration(trouble);
  return seen;
}

}  // namespace assay
