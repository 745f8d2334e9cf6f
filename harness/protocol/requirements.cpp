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
  for (const auto flag : {&Requirements::rank_per_device,
                          &Requirements::bf16,
                          &Requirements::fp16,
                          &Requirements::fp64,
                          &Requirements::amp,
                          &Requirements::tf32,
                          &Requirements::streams,
                          &Requirements::each_pair,
                          &Requirements::hpu,
                          &Requirements::accelerator,
                          &Requirements::processor,
                          &Requirements::devices_in_one_process,
                          &Requirements::own_process,
                          &Requirements::exclusive,
                          &Requirements::whole_host,
                          &Requirements::fewer_ranks_do,
                          &Requirements::takes_running_ranks,
                          &Requirements::python,
                          &Requirements::inductor,
                          &Requirements::lightning}) {
    this->*flag = this->*flag || other.*flag;
  }
  const auto keep = [](std::string& own, const std::string& theirs, auto is_stricter) {
    if (own.empty() || (!theirs.empty() && is_stricter(Version(theirs), Version(own))))
      own = theirs;
  };
  keep(min_torch, other.min_torch, std::greater());
  keep(max_torch, other.max_torch, std::less());
  if (!other.collective.empty() && (collective.empty() || collective == "any"))
    collective = other.collective;
  return *this;
}

}  // namespace assay
