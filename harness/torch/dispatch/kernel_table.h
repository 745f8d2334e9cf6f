// Tells which of LibTorch's kernels a plug-in replaces.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace assay {

/// For each operator, the dispatcher's account of the kernels that are registered for it.
using KernelTable = std::map<std::string, std::string>;

KernelTable read_kernel_table();

/// The operators of `before` that have since got another kernel for the CPU or CUDA, each with the
/// dispatch key: `aten::mm (CPU)`.
std::vector<std::string> replaced_since(const KernelTable& before);

}  // namespace assay
