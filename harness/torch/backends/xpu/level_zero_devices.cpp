// The layouts and codes are those of ze_api.h.
#include "harness/torch/backends/xpu/level_zero_devices.h"

#include <array>

#include "harness/platform/pci.h"
#include "harness/platform/shared_library.h"
#include "reports/base/text.h"

namespace assay {
namespace {

struct ZeDeviceProperties {
  uint32_t structure = 0x3;
  void* next = nullptr;
  uint32_t type = 0, vendor = 0, device = 0, flags = 0, subdevice = 0, clock = 0;
  uint64_t largest_allocation = 0;
  std::array<uint32_t, 7> units{};
  uint64_t timer_resolution = 0;
  std::array<uint32_t, 2> timestamp_bits{};
  std::array<uint8_t, 16> uuid{};
  std::array<char, 256> name{};
};

struct ZeMemoryProperties {
  uint32_t structure = 0x7;
  void* next = nullptr;
  uint32_t flags = 0, clock = 0, bus_width = 0;
  uint64_t bytes = 0;
  std::array<char, 256> name{};
};

struct ZePciProperties {
  uint32_t structure = 0x10008;
  void* next = nullptr;
  uint32_t domain = 0, bus = 0, device = 0, function = 0;
  int32_t generation = 0, width = 0;
  int64_t bandwidth = 0;
};

/// Such a function is called once for the count, and again for the elements.
template <class Element, class... Owner>
std::vector<Element> enumerate(const SharedLibrary& ze, const char* function, Owner... owner) {
  uint32_t count = 0;
  if (ze.call(function, owner..., &count, static_cast<Element*>(nullptr)) != 0) return {};
  std::vector<Element> elements(count);
  if (ze.call(function, owner..., &count, elements.data()) != 0) return {};
  return elements;
}

DeviceInfo describe_gpu(const SharedLibrary& ze, void* handle,
                        const ZeDeviceProperties& properties) {
  DeviceInfo device{.name = properties.name.data(), .uuid = uuid_text(properties.uuid)};
  if (ZePciProperties pci; ze.call("zeDevicePciGetPropertiesExt", handle, &pci) == 0)
    device.bus_id = pci_address(pci.domain, pci.bus, pci.device);
  for (const auto& memory :
       enumerate<ZeMemoryProperties>(ze, "zeDeviceGetMemoryProperties", handle))
    device.memory_bytes += static_cast<int64_t>(memory.bytes);
  return device;
}

}  // namespace

std::vector<DeviceInfo> level_zero_devices() {
  constexpr uint32_t kGpu = 1;
  constexpr uint32_t kIntegrated = 1;
  const SharedLibrary ze({"libze_loader.so.1"});
  if (ze.call("zeInit", kGpu) != 0) return {};
  // LibTorch takes the discrete GPUs of the first driver that has any, or else the integrated ones
  // (c10/xpu/XPUFunctions.cpp).
  for (const uint32_t kind : {0U, kIntegrated}) {
    for (void* driver : enumerate<void*>(ze, "zeDriverGet")) {
      std::vector<DeviceInfo> devices;
      for (void* handle : enumerate<void*>(ze, "zeDeviceGet", driver)) {
        ZeDeviceProperties properties;
        if (ze.call("zeDeviceGetProperties", handle, &properties) == 0 && properties.type == kGpu &&
            (properties.flags & kIntegrated) == kind)
          devices.push_back(describe_gpu(ze, handle, properties));
      }
      if (!devices.empty()) return devices;
    }
  }
  return {};
}

}  // namespace assay
