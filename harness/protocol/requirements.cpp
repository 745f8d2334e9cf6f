#include "harness/protocol/requirements.h"

#include <algorithm>

#include "reports/base/version.h"

namespace assay {

int Requirements::width() const { return std::max({min_devices, ranks, min_cuda_gpus}); }

Requirements& Requirements::operator+=(const Requirements& other) {
  min_devices = std::max(min_devices, other.min_devices);
  ranks = std::max(ranks, other.ranks);
  min_cuda_gpus = std::max(min_cuda_gpus, other.min_cuda_gpus);
  min_memory_gib = std::max(min_memory_gib, other.min_memory_gib);
  for (const auto flag :
       {&Requirements::rank_per_device, &Requirements::bf16, &Requirements::fp16,
        &Requirements::fp64, &Requirements::amp, &Requirements::tf32, &Requirements::streams,
        &Requirements::each_pair, &Requirements::hpu, &Requirements::accelerator,
        &Requirements::devices_in_one_process, &Requirements::own_process, &Requirements::exclusive,
        &Requirements::whole_host, &Requirements::fewer_ranks_do,
        &Requirements::takes_running_ranks}) {
    this->*flag = this->*flag || other.*flag;
  }
  if (min_torch.empty() ||
      (!other.min_torch.empty() && Version(other.min_torch) > Version(min_torch))) {
    min_torch = other.min_torch;
  }
  if (max_torch.empty() ||
      (!other.max_torch.empty() && Version(other.max_torch) < Version(max_torch))) {
    max_torch = other.max_torch;
  }
  if (!other.collective.empty() && (collective.empty() || collective == "any"))
    collective = other.collective;
  return *this;
}

}  // namespace assay
