#include "harness/torch/backends/memory_ledger.h"

#include <algorithm>

namespace assay {

void MemoryLedger::allocated(const void* block, size_t bytes) {
  if (block == nullptr) return;
  const std::scoped_lock lock(mutex_);
  const auto size = static_cast<int64_t>(bytes);
  sizes_[block] = size;
  in_use_ += size;
  most_in_use_ = std::max(most_in_use_, in_use_);
  largest_ = std::max(largest_, size);
  ++allocations_;
}

bool MemoryLedger::released(const void* block) {
  const std::scoped_lock lock(mutex_);
  const auto entry = sizes_.extract(block);
  if (entry) in_use_ -= entry.mapped();
  return !entry.empty();
}

bool MemoryLedger::holds(const void* block) const {
  const std::scoped_lock lock(mutex_);
  return sizes_.contains(block);
}

MemoryStats MemoryLedger::stats(int64_t limit) const {
  const std::scoped_lock lock(mutex_);
  const int64_t active = std::ssize(sizes_);
  return {{{"Limit", limit},
           {"InUse", in_use_},
           {"MaxInUse", most_in_use_},
           {"NumAllocs", allocations_},
           {"NumFrees", allocations_ - active},
           {"ActiveAllocs", active},
           {"MaxAllocSize", largest_}},
          {"TotalSystemAllocs", "TotalSystemFrees", "TotalActiveAllocs"}};
}

}  // namespace assay
