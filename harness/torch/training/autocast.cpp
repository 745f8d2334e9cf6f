#include "harness/torch/training/autocast.h"

#include <ATen/autocast_mode.h>

namespace assay {

Autocast::Autocast(at::DeviceType device_type, std::optional<at::ScalarType> dtype)
    : device_type_(device_type),
      was_enabled_(at::autocast::is_autocast_enabled(device_type)),
      earlier_dtype_(at::autocast::get_autocast_dtype(device_type)) {
  at::autocast::set_autocast_enabled(device_type, dtype.has_value());
  at::autocast::set_autocast_dtype(device_type, dtype.value_or(earlier_dtype_));
  at::autocast::increment_nesting();
}

Autocast::~Autocast() {
  if (at::autocast::decrement_nesting() == 0) at::autocast::clear_cache();
  at::autocast::set_autocast_enabled(device_type_, was_enabled_);
  at::autocast::set_autocast_dtype(device_type_, earlier_dtype_);
}

std::optional<at::ScalarType> Autocast::current(at::DeviceType device_type) {
  if (!at::autocast::is_autocast_available(device_type) ||
      !at::autocast::is_autocast_enabled(device_type))
    return std::nullopt;
  return at::autocast::get_autocast_dtype(device_type);
}

}  // namespace assay
