// Memory statistics for allocators that keep none.
#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "harness/torch/backends/backend.h"

namespace assay {

/// Thread-safe.
class MemoryLedger {
 public:
  void allocated(const void* block, size_t bytes);

  /// Returns false for a block that this ledger has not seen.
  bool released(const void* block);

  [[nodiscard]] bool holds(const void* block) const;

  /// All fields but the three about the system's pool, which only the allocator can know.
  [[nodiscard]] MemoryStats stats(int64_t limit) const;

 private:
  mutable std::mutex mutex_;
  std::unordered_map<const void*, int64_t> sizes_;
  int64_t in_use_ = 0;
  int64_t most_in_use_ = 0;
  int64_t largest_ = 0;
  int64_t allocations_ = 0;
};

}  // namespace assay
