// Compares each benchmark among like devices.
#pragma once

#include "reports/fleet/outliers.h"

namespace assay {

/// Adds each benchmark's distribution and the hosts that are `slow`.
void find_slow(const Pool& pool, double least_effect, FleetAnalysis& found);

}  // namespace assay
