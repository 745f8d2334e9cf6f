// Faults of hardware, in one simulated device.
#pragma once

#include <c10/core/Device.h>

#include <optional>

#include "harness/torch/backends/telemetry.h"

namespace assay::sim {

void note_allocation(at::Device device, void* block, size_t bytes);
void note_release(const void* block);

/// Whether a fault is injected. Only then need kernels be noted.
bool has_device_fault();

/// After a kernel that took `seconds`. `other` is where a copy came from or went.
void note_kernel(std::string_view name, at::Device device, std::optional<at::Device> other,
                 double seconds);

Telemetry read_telemetry(int index);

}  // namespace assay::sim
