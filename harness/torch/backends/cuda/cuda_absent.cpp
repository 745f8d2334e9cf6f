// The cuda backend of a build whose LibTorch has no CUDA.
#include "harness/torch/backends/backend.h"
#include "harness/torch/backends/cuda/nvidia_inventory.h"

namespace assay {
namespace {

BackendInfo probe_without_cuda() {
  return with_nvidia_inventory({.reason = "this LibTorch was built without CUDA; for NVIDIA GPUs, "
                                          "build assay against one that has it"},
                               read_nvml(), current_environment());
}

const BackendRegistration kCuda("cuda",
                                std::make_unique<AbsentBackend>(at::kCUDA, probe_without_cuda));

}  // namespace
}  // namespace assay
