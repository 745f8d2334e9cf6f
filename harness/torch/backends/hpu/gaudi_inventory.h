// Finds Intel Gaudis through sysfs and libhlml, with none of the vendor's software at build time.
#pragma once

#include "harness/platform/environment.h"
#include "reports/model/machine.h"

namespace assay {

/// The cards that this process is granted, each with its `module_id` among its details, and the
/// findings. Only reads. It may hang, as the driver does.
BackendInfo take_gaudi_inventory(const Environment& environment);

}  // namespace assay
