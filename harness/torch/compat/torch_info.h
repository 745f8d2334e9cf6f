// Which LibTorch this is. Nothing here touches a driver.
#pragma once

#include <c10/core/DeviceType.h>

#include <map>
#include <string>

#include "reports/model/machine.h"

namespace assay {

/// The library that was really loaded.
TorchInfo loaded_torch();

/// The release whose headers this program was compiled with.
std::string compiled_torch_version();

/// In LibTorch 2.11, the first copy between two CUDA devices makes a context on every visible one,
/// one after another, for a pool of events.
bool peer_copy_makes_all_contexts(c10::DeviceType type);

/// The shared libraries of this process by name, each with its real file.
std::map<std::string, std::string> loaded_libraries();

}  // namespace assay
