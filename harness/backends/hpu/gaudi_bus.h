// Intel Gaudi on the PCI bus.
#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "harness/probe/host.h"

namespace assay {

/// Goya, the vendor's inference card, is no Gaudi.
inline int count_gaudis(const std::string& sysfs) {
  constexpr unsigned kHabana = 0x1da3;
  constexpr std::array<unsigned, 9> kGaudis = {0x1000, 0x1001, 0x1010, 0x1011, 0x1020,
                                               0x1021, 0x1060, 0x1062, 0x1063};
  return static_cast<int>(std::ranges::count_if(pci_devices(sysfs), [&](const PciDevice& found) {
    return found.vendor == kHabana && std::ranges::count(kGaudis, found.device) > 0;
  }));
}

}  // namespace assay
