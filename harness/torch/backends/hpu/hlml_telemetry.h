// A Gaudi's health, from hlml.
#pragma once

#include "harness/torch/backends/telemetry.h"
#include "reports/model/machine.h"

namespace assay {

ReadVitals open_hlml_vitals(const DeviceInfo& device);

}  // namespace assay
