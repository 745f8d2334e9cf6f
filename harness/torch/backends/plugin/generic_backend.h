// Any device type that LibTorch or a plug-in offers and that has no backend of its own here: XPU,
// ROCm, XLA, and PrivateUse1 devices such as NPUs. It goes through LibTorch's device-neutral
// interfaces, and through what the vendor declares.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "harness/include/assay/plugin.h"
#include "harness/platform/accelerators.h"

namespace assay {

/// What plug-ins have said about it, through plugin::Registry.
struct VendorParts {
  std::optional<at::DeviceType> type;
  std::function<int()> count;
  std::function<plugin::Device(int)> describe;
  std::function<void(int)> bind;
  std::function<void(at::Device)> synchronize;
  std::function<void()> mark_step;
  std::function<void(at::Device, uint64_t)> seed;
  std::function<std::map<std::string, int64_t>(at::Device)> memory_stats;
  std::string group_name;
  plugin::ProcessGroupFactory make_group;  ///< Empty for a group that is registered in Python.
  std::optional<std::string> no_group;
  std::optional<AcceleratorVendor> vendor;
  bool on_processor = false;
  std::map<std::string, std::string> unsupported;
  std::map<std::string, std::string> versions;
  std::map<std::string, std::string> settings;
};

/// Loads the device libraries of a ROCm or XPU build, which the worker is not linked to.
void load_device_libraries();

/// Registers the backend, if there is such a device type, and returns its name, or else nothing.
/// `auto` never passes it over.
std::string register_generic_backend(VendorParts parts);

}  // namespace assay
