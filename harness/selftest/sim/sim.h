// Simulated accelerators: devices whose memory is the host's and whose kernels are the CPU's.
// They keep a real device's rules, so placement is tested where there is no GPU.
#pragma once

#include "harness/torch/backends/backend.h"

namespace c10 {
class OperatorHandle;
struct IValue;
}  // namespace c10
namespace torch {
class Library;
}  // namespace torch

namespace assay::sim {

constexpr int kDevices = 8;
constexpr int64_t kDeviceBytes = int64_t{4} << 30U;

/// A process simulates one type of device. As an HPU it has the habits of Intel's bridge for Gaudi;
/// the files that are named beside them are the bridge's. Each of these is called once.
void install_runtime(at::DeviceType type);
void install_kernels(at::DeviceType type);
void install_autocast(at::DeviceType type);

c10::DispatchKey backend_key(at::DeviceType type);

/// Not for an HPU, which counts a block from its first use: these do not note that.
void add_memory_kernels(torch::Library& aten);

/// Runs a boxed call on host tensors that alias the simulated ones.
void run_on_host(const c10::OperatorHandle& op, std::vector<c10::IValue>* stack);

/// Serves c10d's operators through the group's backend for `type`, which must take host tensors.
void install_collectives(at::DeviceType type);

/// A kernel has touched the block. An HPU counts memory from then on.
void note_use(const void* block);

/// Allocates on the calling thread's current device.
at::Allocator& allocator();

MemoryStats memory_stats(at::Device device);

}  // namespace assay::sim
