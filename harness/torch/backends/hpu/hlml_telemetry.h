// A Gaudi's health, from hlml.
#pragma once

#include "harness/torch/backends/telemetry.h"
#include "reports/model/machine.h"

namespace assay {

ReadTelemetry open_hlml_telemetry(const DeviceInfo& device);

}  // namespace assay
