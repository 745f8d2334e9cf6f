#include "harness/backends/kernels.h"

#include <ATen/core/dispatch/Dispatcher.h>

namespace assay {

bool has_kernel(const char* name, c10::Device device) {
  const auto key = c10::computeDispatchKey(at::kFloat, at::kStrided, device);
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "").hasKernelForDispatchKey(key);
}

}  // namespace assay
