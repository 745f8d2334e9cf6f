// Finds Intel Gaudis through sysfs and libhlml, with none of the vendor's software at build time.
#pragma once

#include <chrono>

#include "harness/platform/environment.h"
#include "reports/model/machine.h"

namespace assay {

constexpr const char* kVisibleModules = "HABANA_VISIBLE_MODULES";

/// A card wipes its memory when a process has let go of it.
constexpr std::chrono::seconds kLongestReset{30};

/// The cards that this process is granted, each with its `module_id` among its details, and the
/// findings. Only reads. It may hang, as the driver does. It waits for cards that are about to be
/// ready.
BackendInfo take_gaudi_inventory(const Environment& environment,
                                 std::chrono::seconds patience = kLongestReset);

/// Waits in the same way for one card. Throws std::runtime_error if it does not get ready.
void await_gaudi(const DeviceInfo& device, const Environment& environment);

/// The address of the card whose compute file this process has open; empty for none.
std::string held_gaudi(const Environment& environment);

}  // namespace assay
