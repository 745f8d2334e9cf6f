// LibTorch's autocast, as a scope.
#pragma once

#include <optional>

#include "harness/torch/compat/aten.h"

namespace assay {

/// Autocast is a property of the thread. Leaving the outermost scope empties the cache of cast
/// weights, which would otherwise serve them after they have been updated.
class Autocast {
 public:
  /// With no dtype, autocast is off inside.
  Autocast(at::DeviceType device_type, std::optional<at::ScalarType> dtype);
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

  /// The dtype that this thread casts to; nothing if autocast is off.
  static std::optional<at::ScalarType> current(at::DeviceType device_type);

 private:
  at::DeviceType device_type_;
  bool was_enabled_;
  at::ScalarType earlier_dtype_;
};

}  // namespace assay
