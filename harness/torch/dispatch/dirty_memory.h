// Memory that nobody has written mostly holds zeros, which hide a kernel that reads it or leaves it
// unwritten. These make it hold ones in every bit, which is NaN in every floating-point format.
#pragma once

#include <c10/core/Allocator.h>

#include <cstdint>
#include <vector>

#include "harness/torch/compat/aten.h"

namespace assay {

/// While it lives, every new host tensor is dirty.
class DirtyHostMemory {
 public:
  DirtyHostMemory();
  DirtyHostMemory(const DirtyHostMemory&) = delete;
  DirtyHostMemory& operator=(const DirtyHostMemory&) = delete;
  ~DirtyHostMemory();

  /// For other memory that lies in the host's: dirties a new block, if one of these lives.
  static void apply_to(const c10::Storage& block);
};

/// For the harness's own values, which fill it at once. It is never dirty, and any thread may make
/// one.
at::Tensor plain_host_tensor(int64_t count, at::ScalarType dtype);

/// Fills and frees blocks of these sizes in bytes. A caching allocator hands them out next.
void dirty_cached_blocks(c10::Device device, const std::vector<int64_t>& sizes);

}  // namespace assay
