// The declarations are those of hip_runtime_api.h. hipDeviceProp_t differs between releases, and is
// not used.
#include "harness/torch/backends/rocm/hip_devices.h"

#include <array>

#include "harness/platform/shared_library.h"
#include "reports/base/text.h"

namespace assay {

std::vector<DeviceInfo> hip_devices() {
  const auto hip = SharedLibrary::all_loaded();
  std::vector<DeviceInfo> devices;
  const auto count = hip.number<int>("hipGetDeviceCount").value_or(0);
  for (int index = 0; index < count; ++index) {
    constexpr int kLongest = 256;
    constexpr int kUuidBytes = 16;
    std::array<char, kLongest + 1> name{};
    std::array<char, kLongest + 1> address{};
    // Sixteen hexadecimal digits, as text.
    std::array<char, kUuidBytes + 1> uuid{};
    size_t bytes = 0;
    hip.call("hipDeviceGetName", name.data(), kLongest, index);
    hip.call("hipDeviceGetPCIBusId", address.data(), kLongest, index);
    hip.call("hipDeviceGetUuid", static_cast<void*>(uuid.data()), index);
    hip.call("hipDeviceTotalMem", &bytes, index);
    // The partitions of one card differ in the function's number.
    auto card = lowercase(address.data());
    if (!card.empty()) card.back() = '0';
    devices.push_back({.index = index,
                       .name = name.data(),
                       .uuid = uuid.front() == '\0' ? "" : "GPU-" + printable(uuid.data()),
                       .bus_id = card,
                       .memory_bytes = static_cast<int64_t>(bytes)});
  }
  return devices;
}

std::optional<int64_t> free_hip_memory() {
  size_t free = 0;
  size_t total = 0;
  if (SharedLibrary::all_loaded().call("hipMemGetInfo", &free, &total) != 0) return std::nullopt;
  return static_cast<int64_t>(free);
}

}  // namespace assay
