// NVIDIA GPUs on the PCI bus.
#pragma once

#include <algorithm>
#include <string>

#include "harness/probe/host.h"

namespace assay {

/// Display controllers only: NVSwitches and the cards' audio functions have the same vendor.
inline int count_nvidia_gpus(const std::string& sysfs) {
  constexpr unsigned kNvidia = 0x10de;
  constexpr unsigned kDisplayController = 0x03;
  return static_cast<int>(std::ranges::count_if(pci_devices(sysfs), [](const PciDevice& found) {
    return found.vendor == kNvidia && found.base_class == kDisplayController;
  }));
}

}  // namespace assay
