// Simulated accelerators: devices whose memory is the host's and whose kernels are the CPU's.
// They keep a real device's rules, so placement is tested where there is no GPU.
#pragma once

#include "harness/torch/backends/backend.h"

namespace assay::sim {

constexpr int kDevices = 8;
constexpr int64_t kDeviceBytes = int64_t{4} << 30U;

/// A process simulates one type of device, PrivateUse1 or HPU. Each of these is called once.
void install_runtime(at::DeviceType type, bool one_device_per_process);
void install_kernels(at::DeviceType type);
void install_autocast(at::DeviceType type);

/// Allocates on the calling thread's current device.
at::Allocator& allocator();

MemoryStats memory_stats(at::Device device);

}  // namespace assay::sim
