// Intel's management library for Gaudi. The layouts and codes are hlml.h's.
#pragma once

#include <array>

#include "harness/platform/shared_library.h"
#include "harness/torch/backends/telemetry.h"
#include "reports/model/machine.h"

namespace assay {

constexpr int kHlmlLost = 15;

/// Releases differ in what follows the address.
struct HlmlPciInfo {
  unsigned bus;
  std::array<char, 252> address;
};

inline SharedLibrary load_hlml() { return {"libhlml.so", "/usr/lib/habanalabs/libhlml.so"}; }

ReadTelemetry open_hlml_telemetry(const DeviceInfo& device);

}  // namespace assay
