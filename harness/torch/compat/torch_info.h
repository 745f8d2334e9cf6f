// Which LibTorch this is. Nothing here touches a driver.
#pragma once

#include <map>
#include <string>

#include "reports/model/machine.h"

namespace assay {

/// The library that was really loaded.
TorchInfo loaded_torch();

/// The release whose headers this program was compiled with.
std::string compiled_torch_version();

/// The shared libraries of this process by name, each with its real file.
std::map<std::string, std::string> loaded_libraries();

}  // namespace assay
