// What a report ran on, in a form that can be compared.
#pragma once

#include <string>

#include "reports/model/report.h"

namespace assay {

/// The backend and the most common model of its devices: `cuda NVIDIA H100 80GB HBM3`.
std::string hardware_of(const Report& report);

/// Of assay, LibTorch, the kernel, and what the backend names, such as its driver.
Params versions_of(const Report& report);

/// The hardware, the versions, and every setting that may change a result.
Params environment_of(const Report& report);

}  // namespace assay
