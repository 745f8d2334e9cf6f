// Which LibTorch this is. Nothing here touches a driver.
#pragma once

#include <string>

#include "reports/machine.h"

namespace assay {

/// The library that was really loaded.
TorchInfo loaded_torch();

/// The release whose headers this program was compiled with.
std::string compiled_torch_version();

}  // namespace assay
