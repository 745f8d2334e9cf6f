// Which GPUs a LibTorch build has kernels for. A compute capability of 8.6 is 86 here.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace assay {

/// Why a build with these flags of nvcc cannot run on the GPU, with the remedy. Empty if it can, or
/// if the flags name no architecture.
std::string missing_kernels(std::string_view nvcc_flags, int capability);

/// The fused kernels of attention that LibTorch offers for it.
std::vector<std::string> fused_attention_kernels(int capability, bool has_cudnn);

}  // namespace assay
