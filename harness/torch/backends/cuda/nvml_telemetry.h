// A GPU's health, from NVML.
#pragma once

#include "harness/torch/backends/telemetry.h"
#include "reports/model/machine.h"

namespace assay {

/// Listens for Xid events from now on. A MIG device has the readings of its GPU.
ReadTelemetry open_nvml_telemetry(const DeviceInfo& device);

}  // namespace assay
