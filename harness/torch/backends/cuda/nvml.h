// NVIDIA's management library, which comes with the driver.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "harness/torch/backends/telemetry.h"
#include "reports/model/machine.h"

namespace assay {

/// A GPU that the driver shows to this process.
struct NvmlGpu {
  std::string error;  ///< Why it does not answer; the rest is then empty.
  std::string uuid;
  std::string bus_id;
  bool mig = false;
  std::vector<std::string> mig_uuids;
  std::map<std::string, std::string> details;
};

struct NvmlInventory {
  enum class State : uint8_t { kReady, kNoLibrary, kNoDriver, kMismatch, kBroken };

  State state = State::kNoLibrary;
  std::string error;
  std::string driver;
  std::vector<NvmlGpu> gpus;  ///< Without those that this process has no permission for.
};

/// Only reads. It may hang, as the driver does.
NvmlInventory read_nvml();

/// Listens for Xid events from now on. A MIG device has the readings of its GPU.
ReadTelemetry open_nvml_telemetry(const DeviceInfo& device);

}  // namespace assay
