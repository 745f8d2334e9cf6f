// The processor, as any number of logical devices, with Gloo.
#include <c10/core/CPUAllocator.h>

#include <algorithm>

#include "harness/platform/host.h"
#include "harness/torch/backends/backend.h"
#include "harness/torch/backends/memory_ledger.h"
#include "harness/torch/python/python_group.h"

namespace assay {
namespace {

constexpr int kDefaultDevices = 2;

/// LibTorch keeps no statistics of host memory, so this counts what passes through its allocator.
class CountingAllocator final : public at::Allocator {
 public:
  static MemoryLedger& ledger() {
    static MemoryLedger instance;
    return instance;
  }

  at::DataPtr allocate(size_t bytes) override {
    void* block = c10::GetDefaultCPUAllocator()->raw_allocate(bytes);
    ledger().allocated(block, bytes);
    return {block, block, release, at::kCPU};
  }
  [[nodiscard]] at::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  static void release(void* block) {
    ledger().released(block);
    c10::GetDefaultCPUAllocator()->raw_deallocate(block);
  }
};

/// Without instructions for a format, LibTorch computes it by way of fp32.
Support support(const CpuInfo& cpu, std::initializer_list<std::string> extensions) {
  const auto& found = cpu.instruction_sets;
  return std::ranges::find_first_of(found, extensions) == found.end() ? Support::kEmulated
                                                                      : Support::kNative;
}

class CpuBackend final : public Backend {
 public:
  [[nodiscard]] at::DeviceType device_type() const override { return at::kCPU; }
  [[nodiscard]] at::Device device(int /*index*/) const override { return at::kCPU; }

  BackendInfo probe() override {
    const auto cpu = probe_cpu();
    BackendInfo info{.logical_devices = true, .amp = true, .collectives = {"gloo"}};
    for (int index = 0; index < kDefaultDevices; ++index) {
      info.devices.push_back({.index = index,
                              .name = cpu.model,
                              .memory_bytes = cpu.memory_bytes,
                              .fp16 = support(cpu, {"avx512_fp16", "amx_fp16", "asimdhp"}),
                              .bf16 = support(cpu, {"avx512_bf16", "amx_bf16", "bf16"}),
                              .fp64 = Support::kNative,
                              .attention_kernels = {{"flash"}}});
    }
    return info;
  }

  Communicator connect(const Rendezvous& rendezvous, at::Device /*device*/) override {
    return connect_gloo(rendezvous);
  }

  Communicator connect_in_python(const Rendezvous& rendezvous, at::Device device) override {
    return connect_through_python("gloo", rendezvous, device);
  }

  /// Counting starts with the first call, so that other cases run on LibTorch's allocator alone.
  MemoryStats memory_stats(at::Device /*device*/) override {
    c10::SetCPUAllocator(&allocator_, /*priority=*/1);
    return CountingAllocator::ledger().stats(probe_cpu().memory_bytes);
  }

  std::optional<int64_t> free_memory(at::Device /*device*/) override { return available_memory(); }
  [[nodiscard]] std::optional<std::string> transport() const override { return kGlooTransport; }

 private:
  CountingAllocator allocator_;
};

const BackendRegistration kCpu("cpu", std::make_unique<CpuBackend>());

}  // namespace
}  // namespace assay
