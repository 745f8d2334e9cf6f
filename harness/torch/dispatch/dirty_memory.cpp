#include "harness/torch/dispatch/dirty_memory.h"

#include <ATen/EmptyTensor.h>
#include <c10/core/CPUAllocator.h>

#include <cstring>

#include "harness/torch/dispatch/operator_trace.h"

namespace assay {
namespace {

constexpr int kAllOnes = 0xff;
/// That of the allocator that counts host memory, which may take over during a case.
constexpr uint8_t kPriority = 1;

struct DirtyAllocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    auto block = usual->allocate(bytes);
    if (bytes > 0) std::memset(block.get(), kAllOnes, bytes);
    return block;
  }
  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return usual->raw_deleter(); }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  c10::Allocator* usual = nullptr;
};

/// Tensors keep a pointer to it, and may outlive a case.
DirtyAllocator& dirty_allocator() {
  static DirtyAllocator instance;
  return instance;
}

}  // namespace

DirtyHostMemory::DirtyHostMemory() {
  dirty_allocator().usual = c10::GetCPUAllocator();
  c10::SetCPUAllocator(&dirty_allocator(), kPriority);
}

DirtyHostMemory::~DirtyHostMemory() {
  if (c10::GetCPUAllocator() == &dirty_allocator())
    c10::SetCPUAllocator(dirty_allocator().usual, kPriority);
}

void DirtyHostMemory::apply_to(const c10::Storage& block) {
  if (c10::GetCPUAllocator() == &dirty_allocator() && block.nbytes() > 0)
    std::memset(block.mutable_data(), kAllOnes, block.nbytes());
}

at::Tensor plain_host_tensor(int64_t count, at::ScalarType dtype) {
  return at::detail::empty_generic({count}, c10::GetDefaultCPUAllocator(),
                                   c10::DispatchKeySet(c10::DispatchKey::CPU), dtype, std::nullopt);
}

void dirty_cached_blocks(c10::Device device, const std::vector<int64_t>& sizes) {
  const Unobserved unobserved;
  std::vector<at::Tensor> blocks;
  blocks.reserve(sizes.size());
  for (const int64_t bytes : sizes)
    blocks.push_back(at::full({bytes}, kAllOnes, at::TensorOptions(device).dtype(at::kByte)));
}

}  // namespace assay
