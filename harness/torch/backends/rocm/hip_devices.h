// AMD's GPUs, as the HIP runtime that LibTorch has loaded shows them.
#pragma once

#include <optional>
#include <vector>

#include "reports/model/machine.h"

namespace assay {

/// In LibTorch's order, with name, UUID, address and memory. Empty without the runtime.
std::vector<DeviceInfo> hip_devices();

/// Of the calling thread's current device.
std::optional<int64_t> free_hip_memory();

}  // namespace assay
