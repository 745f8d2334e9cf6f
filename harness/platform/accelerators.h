// Accelerators of vendors that have no inventory of their own here, as the PCI bus and /dev show
// them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/platform/environment.h"
#include "harness/platform/pci.h"
#include "reports/model/machine.h"

namespace assay {

struct AcceleratorVendor {
  std::string backend;
  unsigned pci_vendor = 0;
  /// Tells its accelerators from its other cards. It must hold for models that are yet to come.
  std::function<bool(const PciDevice&)> is_accelerator;
  /// A glob for one file of each device, such as `/dev/davinci[0-9]*`. Empty if the cards have
  /// render nodes, or nothing tells which are granted.
  std::string device_files;
  std::vector<std::string> visibility_variables;
};

/// Nothing for a backend whose vendor is unknown.
std::optional<AcceleratorVendor> vendor_of_backend(const std::string& backend);

/// A plug-in's word on its hardware. If the vendor is not known here, each of its displays and
/// processing accelerators counts.
AcceleratorVendor declared_vendor(unsigned pci_vendor, const std::string& device_files,
                                  const std::string& visibility_variable);

/// Adds the count on the bus, and a finding for each device that is lost, or granted to this
/// process and not among `info.devices`. Without a vendor, it counts every processing accelerator.
void count_against_bus(BackendInfo& info, const std::optional<AcceleratorVendor>& vendor,
                       const Environment& environment);

/// The variables that choose among any vendor's devices.
std::vector<std::string> visibility_variables();

/// Names a card that could train and that only a plug-in or another LibTorch would serve; empty if
/// there is none. It touches no device.
std::string foreign_accelerator(const Environment& environment);

}  // namespace assay
