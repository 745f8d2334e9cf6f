#include "harness/platform/environment.h"

#include <unistd.h>

#include <array>

namespace assay {
namespace {

constexpr std::array kReportable = {"ASSAY_LIBTORCH",
                                    "ASSAY_PYTHON",
                                    "ASSAY_SYSTEM_ROOT",
                                    "ASSAY_WORKER",
                                    "ATEN_CPU_CAPABILITY",
                                    "CUBLAS_WORKSPACE_CONFIG",
                                    "CUDA_DEVICE_ORDER",
                                    "CUDA_LAUNCH_BLOCKING",
                                    "CUDA_MODULE_LOADING",
                                    "CUDA_VISIBLE_DEVICES",
                                    "GLOO_SOCKET_IFNAME",
                                    "HABANA_VISIBLE_DEVICES",
                                    "HABANA_VISIBLE_MODULES",
                                    "HIP_VISIBLE_DEVICES",
                                    "LOCAL_RANK",
                                    "MKL_CBWR",
                                    "MKL_ENABLE_INSTRUCTIONS",
                                    "MKL_NUM_THREADS",
                                    "NCCL_ALGO",
                                    "NCCL_DEBUG",
                                    "NCCL_IB_DISABLE",
                                    "NCCL_IB_HCA",
                                    "NCCL_NVLS_ENABLE",
                                    "NCCL_P2P_DISABLE",
                                    "NCCL_P2P_LEVEL",
                                    "NCCL_PROTO",
                                    "NCCL_SHM_DISABLE",
                                    "NCCL_SOCKET_IFNAME",
                                    "NVIDIA_TF32_OVERRIDE",
                                    "NVIDIA_VISIBLE_DEVICES",
                                    "OMPI_COMM_WORLD_RANK",
                                    "OMPI_COMM_WORLD_SIZE",
                                    "OMP_NUM_THREADS",
                                    "ONEDNN_DEFAULT_FPMATH_MODE",
                                    "ONEDNN_MAX_CPU_ISA",
                                    "PT_HPU_LAZY_MODE",
                                    "PYTORCH_ALLOC_CONF",
                                    "PYTORCH_CUDA_ALLOC_CONF",
                                    "RANK",
                                    "ROCR_VISIBLE_DEVICES",
                                    "SLURM_JOB_ID",
                                    "SLURM_NTASKS",
                                    "SLURM_PROCID",
                                    "SLURM_STEP_ID",
                                    "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
                                    "WORLD_SIZE"};

}  // namespace

Environment current_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos)
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

std::string value_of(const Environment& environment, const std::string& name,
                     std::string_view fallback) {
  const auto found = environment.find(name);
  return found == environment.end() ? std::string(fallback) : found->second;
}

Environment reportable(const Environment& environment) {
  Environment kept;
  for (const char* name : kReportable) {
    if (environment.contains(name)) kept[name] = environment.at(name);
  }
  return kept;
}

}  // namespace assay
