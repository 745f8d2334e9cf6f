// A module's copy on another device, for one step of dp.
#pragma once

#include "harness/torch/backends/backend.h"
#include "harness/torch/training/module.h"

namespace assay {

/// The gradients of its parameters add up in the original's. As with `torch.nn.DataParallel`, they
/// go back together, once the replica's backward pass is over.
ModulePtr replica_on(const Module& module, Backend& backend, at::Device device);

}  // namespace assay
