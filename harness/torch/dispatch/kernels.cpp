#include "harness/torch/dispatch/kernels.h"

#include <ATen/autocast_mode.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "reports/base/text.h"

namespace assay {

bool has_kernel(const char* name, c10::Device device) {
  const auto key = c10::computeDispatchKey(at::kFloat, at::kStrided, device);
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "").hasKernelForDispatchKey(key);
}

bool has_autocast_kernel(const std::string& name, c10::DeviceType type) {
  const auto parts = split(name + ".", '.');
  return c10::Dispatcher::singleton()
      .findSchemaOrThrow(parts[0].c_str(), parts[1].c_str())
      .hasKernelForDispatchKey(at::autocast::get_autocast_dispatch_key_from_device_type(type));
}

bool is_breakdown(const std::exception& error) {
  return dynamic_cast<const c10::AcceleratorError*>(&error) != nullptr ||
         dynamic_cast<const c10::DistError*>(&error) != nullptr ||
         dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
}

std::optional<std::string> unimplemented_operator(const c10::Error& error) {
  if (dynamic_cast<const c10::NotImplementedError*>(&error) == nullptr) return std::nullopt;
  auto message = first_line(error.what_without_backtrace());
  // Which collectives a backend may lack is for their cases to say.
  if (message.find("'c10d::") != std::string::npos) return std::nullopt;
  const auto start = message.find("'aten::");
  if (start == std::string::npos) return message;
  return message.substr(start + 1, message.find('\'', start + 1) - start - 1);
}

}  // namespace assay
