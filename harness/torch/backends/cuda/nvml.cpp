#include "harness/torch/backends/cuda/nvml.h"

#include <fmt/format.h>

#include "harness/platform/pci.h"
#include "harness/platform/shared_library.h"

namespace assay {
namespace {

// From nvml.h, which not every toolkit has.
using NvmlHandle = void*;
constexpr int kNoPermission = 4;
constexpr int kDriverNotLoaded = 9;
constexpr int kGpuIsLost = 15;
constexpr int kVersionMismatch = 18;

struct NvmlPciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain;
  unsigned bus;
  unsigned device;
  std::array<unsigned, 2> ids;
  std::array<char, 32> bus_id;
};

std::string nvml_error(const SharedLibrary& nvml, int code) {
  auto* words = nvml.find<const char*(int)>("nvmlErrorString");
  return fmt::format("{} (NVML error {})", words == nullptr ? "failure" : words(code), code);
}

void add_mig_devices(const SharedLibrary& nvml, NvmlHandle handle, NvmlGpu& gpu) {
  unsigned current = 0;
  unsigned pending = 0;
  gpu.mig = nvml.call("nvmlDeviceGetMigMode", handle, &current, &pending) == 0 && current == 1;
  unsigned slots = 0;
  if (!gpu.mig || nvml.call("nvmlDeviceGetMaxMigDeviceCount", handle, &slots) != 0) return;
  for (unsigned slot = 0; slot < slots; ++slot) {
    NvmlHandle part = nullptr;
    if (nvml.call("nvmlDeviceGetMigDeviceHandleByIndex", handle, slot, &part) == 0)
      gpu.mig_uuids.push_back(nvml.text("nvmlDeviceGetUUID", part));
  }
}

NvmlGpu describe_gpu(const SharedLibrary& nvml, NvmlHandle handle) {
  NvmlPciInfo pci{};
  if (const int code = nvml.call("nvmlDeviceGetPciInfo_v3", handle, &pci); code == kGpuIsLost)
    return {nvml_error(nvml, code)};
  NvmlGpu gpu{.uuid = nvml.text("nvmlDeviceGetUUID", handle),
              .bus_id = pci_address(pci.domain, pci.bus, pci.device),
              .details = {{"serial", nvml.text("nvmlDeviceGetSerial", handle)},
                          {"vbios", nvml.text("nvmlDeviceGetVbiosVersion", handle)}}};
  std::erase_if(gpu.details, [](const auto& detail) { return detail.second.empty(); });
  add_mig_devices(nvml, handle, gpu);
  return gpu;
}

}  // namespace

NvmlInventory read_nvml() {
  using State = NvmlInventory::State;
  const SharedLibrary nvml({"libnvidia-ml.so.1"});
  if (!nvml) return {State::kNoLibrary, nvml.error()};
  unsigned count = 0;
  int code = nvml.call("nvmlInit_v2");
  if (code == 0) code = nvml.call("nvmlDeviceGetCount_v2", &count);
  if (code == kDriverNotLoaded) return {State::kNoDriver, nvml_error(nvml, code)};
  if (code != 0)
    return {code == kVersionMismatch ? State::kMismatch : State::kBroken, nvml_error(nvml, code)};

  NvmlInventory inventory{State::kReady, "", nvml.text("nvmlSystemGetDriverVersion")};
  for (unsigned index = 0; index < count; ++index) {
    NvmlHandle handle = nullptr;
    code = nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &handle);
    if (code == kNoPermission) continue;
    inventory.gpus.push_back(code == 0 ? describe_gpu(nvml, handle)
                                       : NvmlGpu{nvml_error(nvml, code)});
    auto& error = inventory.gpus.back().error;
    if (!error.empty())
      error = fmt::format("the driver's GPU {} does not answer: {}", index, error);
  }
  return inventory;
}

}  // namespace assay
