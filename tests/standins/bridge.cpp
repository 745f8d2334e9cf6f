// The native half of the stand-ins for vendors' Python packages. Loaded into a worker, it registers
// that worker's simulated devices with LibTorch, as a vendor's library registers its real ones.
#include "harness/selftest/sim/sim.h"

extern "C" {

void standin_register(bool hpu) {
  const auto type = hpu ? at::kHPU : at::kPrivateUse1;
  assay::sim::install_runtime(type, /*one_device_per_process=*/hpu);
  assay::sim::install_kernels(type);
  assay::sim::install_autocast(type);
}

int64_t standin_memory(const char* field) {
  return assay::sim::memory_stats({at::kHPU, 0}).known.at(field);
}
}
