// What a backend from outside LibTorch can do, found by trying it.
#pragma once

#include <vector>

#include "harness/torch/backends/backend.h"

namespace assay {

bool has_autocast(at::DeviceType type);

/// Whether the backend can wait for a whole device, which must be idle. Older ones only wait for a
/// stream.
bool can_wait_for(at::Device device);

bool has_streams(at::Device device);

/// Takes from the devices each format that every one of their model refuses, or turns into another,
/// while it accepts fp32. No result is judged, and a device that alone refuses keeps the format, so
/// that its cases fail.
void drop_refused_formats(Backend& backend, std::vector<DeviceInfo>& devices);

}  // namespace assay
