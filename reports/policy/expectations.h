// The rules of a policy that one report answers alone.
#pragma once

#include <ctime>
#include <vector>

#include "reports/policy/policy.h"

namespace assay {

/// What the node must have.
std::vector<Violation> check_expectation(const Expectation& expect, const Report& report);

/// Whether the report counts at all: its age, and whether it is real and whole.
std::vector<Violation> check_validity(const Policy& policy, const Report& report, std::time_t now);

/// The devices that the run selected.
std::vector<DeviceInfo> tested_devices(const Report& report);

}  // namespace assay
