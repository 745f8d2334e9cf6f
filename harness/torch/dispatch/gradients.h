// `torch.autograd.grad`, behind a header that is quick to compile.
#pragma once

#include <vector>

#include "harness/torch/compat/aten.h"

namespace assay {

/// Each gradient as the kernels made it, and not copied into its leaf's layout. It is undefined if
/// no output depends on the leaf.
std::vector<at::Tensor> gradients_of(const std::vector<at::Tensor>& outputs,
                                     const std::vector<at::Tensor>& leaves,
                                     const std::vector<at::Tensor>& incoming,
                                     bool differentiable = false, bool keeps_graph = false);

}  // namespace assay
