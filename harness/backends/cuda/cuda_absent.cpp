// The cuda backend of a build whose LibTorch has no CUDA.
#include "harness/backends/backend.h"
#include "harness/backends/cuda/nvidia_bus.h"

namespace assay {
namespace {

const BackendRegistration kCuda(
    "cuda", std::make_unique<AbsentBackend>(at::kCUDA, "this LibTorch was built without CUDA",
                                            count_nvidia_gpus));

}  // namespace
}  // namespace assay
