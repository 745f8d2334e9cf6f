// Counts NVIDIA GPUs on the PCI bus, in the driver and in LibTorch, and explains any difference.
#pragma once

#include "harness/platform/environment.h"
#include "harness/torch/backends/cuda/nvml.h"
#include "reports/model/machine.h"

namespace assay {

/// `seen` has LibTorch's devices, or the reason why it has none. Adds the other counts, what NVML
/// knows of each device, and the findings.
BackendInfo with_nvidia_inventory(BackendInfo seen, const NvmlInventory& nvml,
                                  const Environment& environment);

}  // namespace assay
