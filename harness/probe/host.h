// What can be learnt from the kernel, without touching a driver.
#pragma once

#include <filesystem>
#include <vector>

#include "harness/probe/environment.h"
#include "reports/machine.h"

namespace assay {

CpuInfo probe_cpu(const std::filesystem::path& proc = "/proc");

/// Everything but `torch` and `backends`.
Machine probe_host(const Environment& environment);

struct PciDevice {
  unsigned vendor = 0;
  unsigned device = 0;
  unsigned base_class = 0;
};

std::vector<PciDevice> pci_devices(const std::filesystem::path& sysfs);

}  // namespace assay
