// The faults that this worker can inject, to show that the suites catch them.
#pragma once

#include <c10/core/DeviceType.h>

#include <functional>
#include <string>
#include <vector>

#include "harness/protocol/messages.h"

namespace assay {

/// `install` makes the fault strike tensors of the given device type, in this process.
void register_fault(FaultInfo info, std::function<void(c10::DeviceType)> install);

/// Sorted by name.
std::vector<FaultInfo> faults();

void inject_fault(const std::string& name, c10::DeviceType device_type);

/// A fault calls this whenever it strikes, from any thread.
void note_fault_fired();

/// Whether a fault has struck since the last call.
bool take_fault_fired();

}  // namespace assay
