// Intel's GPUs, as Level Zero shows them. LibTorch's XPU devices are made from these.
#pragma once

#include <vector>

#include "reports/model/machine.h"

namespace assay {

/// In LibTorch's order, with name, UUID, address and memory. Empty without the loader.
std::vector<DeviceInfo> level_zero_devices();

}  // namespace assay
