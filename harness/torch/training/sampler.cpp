#include "harness/torch/training/sampler.h"

#include <ATen/CPUGeneratorImpl.h>

#include "harness/torch/compat/aten.h"

namespace assay {

std::vector<int64_t> DistributedSampler::indices(int64_t size, int64_t epoch) const {
  TORCH_CHECK(rank >= 0 && rank < world_size, "rank ", rank, " is not among ", world_size,
              " ranks");
  const auto order =
      shuffle_seed
          ? at::randperm(
                size, at::detail::createCPUGenerator(*shuffle_seed + static_cast<uint64_t>(epoch)),
                at::kLong)
          : at::arange(size, at::kLong);
  const auto positions = order.accessor<int64_t, 1>();
  const int64_t share = (size + world_size - 1) / world_size;
  std::vector<int64_t> mine;
  mine.reserve(static_cast<size_t>(share));
  for (int64_t i = 0; i < share; ++i) mine.push_back(positions[((i * world_size) + rank) % size]);
  return mine;
}

}  // namespace assay
