// Shares a data set out among ranks.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace assay {

/// As Python's DistributedSampler: pad from the start to a multiple of the world size, then take
/// every world_size-th index. LibTorch's own samplers take contiguous blocks.
struct DistributedSampler {
  int rank = 0;
  int world_size = 1;
  std::optional<uint64_t> shuffle_seed;

  [[nodiscard]] std::vector<int64_t> indices(int64_t size, int64_t epoch = 0) const;
};

}  // namespace assay
