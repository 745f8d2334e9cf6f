// c10d's NCCL backend, which LibTorch 2.16 replaces with one of the same constructor.
#pragma once

#include <torch/csrc/cuda/nccl.h>
#include <torch/csrc/distributed/c10d/NCCLUtils.hpp>

#if __has_include(<torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>)
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
namespace assay {
using NcclGroup = c10d::ProcessGroupNCCL;
}
#else
#include <torch/csrc/distributed/c10d/nccl2/ProcessGroupNCCL.hpp>
namespace assay {
using NcclGroup = c10d::nccl2::ProcessGroupNCCL;
}
#endif
