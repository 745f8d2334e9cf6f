// Plug-ins that are Python modules, and what a vendor's package says of its devices unasked.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "harness/include/assay/plugin.h"

namespace assay {

/// Imports the module, and passes on what its function `assay_plugin` declares. For a package that
/// has none but is known here, assay's own declaration takes its place. Returns whether there was
/// either.
bool load_python_plugin(const std::string& module, plugin::Registry& registry);

// From the module that torch has for the device's type, such as `torch.npu`. What it does not tell
// is left empty, as is everything if Python has not imported torch.
plugin::Device describe_from_python(at::Device device);
std::map<std::string, int64_t> memory_stats_from_python(at::Device device);
std::optional<int64_t> free_memory_from_python(at::Device device);

}  // namespace assay
