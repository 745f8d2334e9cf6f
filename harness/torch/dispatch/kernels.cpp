#include "harness/torch/dispatch/kernels.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include "reports/base/text.h"

namespace assay {

bool has_kernel(const char* name, c10::Device device) {
  const auto key = c10::computeDispatchKey(at::kFloat, at::kStrided, device);
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "").hasKernelForDispatchKey(key);
}

std::optional<std::string> unimplemented_operator(const c10::Error& error) {
  auto message = first_line(error.what_without_backtrace());
  // A missing dtype is a plain error in older releases.
  if (dynamic_cast<const c10::NotImplementedError*>(&error) == nullptr &&
      message.find("\" not implemented for '") == std::string::npos) {
    return std::nullopt;
  }
  // Which collectives a backend may lack is for their cases to say.
  if (message.find("'c10d::") != std::string::npos) return std::nullopt;
  const auto start = message.find("'aten::");
  if (start == std::string::npos) return message;
  return message.substr(start + 1, message.find('\'', start + 1) - start - 1);
}

}  // namespace assay
