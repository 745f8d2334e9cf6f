// Which operators a backend has.
#pragma once

#include <c10/core/Device.h>
#include <c10/util/Exception.h>

#include <optional>
#include <string>

namespace assay {

/// Whether the backend has a kernel of its own for an operator such as `aten::batch_norm_stats`.
/// A fallback does not count.
bool has_kernel(const char* name, c10::Device device);

/// What the error says is not implemented, such as `aten::mish`; nothing for any other error.
std::optional<std::string> unimplemented_operator(const c10::Error& error);

}  // namespace assay
