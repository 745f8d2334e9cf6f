// Which operators a backend has.
#pragma once

#include <c10/core/Device.h>

namespace assay {

/// Whether the backend has a kernel of its own for an operator such as `aten::batch_norm_stats`.
/// A fallback does not count.
bool has_kernel(const char* name, c10::Device device);

}  // namespace assay
