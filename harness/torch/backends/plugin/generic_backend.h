// Any accelerator that LibTorch offers and that has no backend of its own here: XPU, ROCm, and
// PrivateUse1 devices such as NPUs. It goes through LibTorch's device-neutral interfaces alone.
#pragma once

#include <functional>
#include <string>

#include "harness/include/assay/plugin.h"

namespace assay {

/// What plug-ins have said about it.
struct VendorParts {
  std::function<plugin::Device(int)> describe;
  std::string group_name;
  plugin::ProcessGroupFactory make_group;
};

/// Loads the device libraries of a ROCm or XPU build, which the worker is not linked to.
void load_device_libraries();

/// Registers the backend, if there is such an accelerator, and says whether there is. `auto` never
/// passes it over.
bool register_generic_backend(VendorParts parts);

}  // namespace assay
