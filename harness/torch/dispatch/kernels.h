// Which kernels a backend has, and which a plug-in replaces.
#pragma once

#include <c10/core/Device.h>
#include <c10/util/Exception.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace assay {

/// Whether the backend has a kernel of its own for an operator such as `aten::batch_norm_stats`.
/// A fallback does not count.
bool has_kernel(const char* name, c10::Device device);

/// Whether autocast has a rule for an operator such as `aten::prod.dim_int` on this type of device.
bool has_autocast_kernel(const std::string& name, c10::DeviceType type);

/// Whether the error is of a type that tells of trouble with a device, the network or memory. Such
/// an error never means that a backend lacks something.
bool is_breakdown(const std::exception& error);

/// For a NotImplementedError, what it is about, such as `aten::mish`; nothing for any other error.
std::optional<std::string> unimplemented_operator(const c10::Error& error);

/// For each operator, the dispatcher's account of the kernels that are registered for it.
using KernelTable = std::map<std::string, std::string>;

KernelTable read_kernel_table();

/// The operators of `before` that have since got another kernel for the CPU or CUDA, each with the
/// dispatch key: `aten::mm (CPU)`.
std::vector<std::string> replaced_since(const KernelTable& before);

}  // namespace assay
