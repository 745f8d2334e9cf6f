// AMD's accelerators under a LibTorch that has no ROCm. One that has it gets the generic backend,
// which takes this one's name.
#include "harness/platform/accelerators.h"
#include "harness/torch/backends/backend.h"

namespace assay {
namespace {

BackendInfo probe_without_rocm() {
  BackendInfo info{.reason =
                       "this LibTorch was built without ROCm; for AMD GPUs, build assay against "
                       "one that has it"};
  count_against_bus(info, vendor_of_backend("rocm"), current_environment());
  return info;
}

const BackendRegistration kRocm("rocm",
                                std::make_unique<AbsentBackend>(at::kHIP, probe_without_rocm));

}  // namespace
}  // namespace assay
