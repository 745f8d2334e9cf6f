// Finds the hosts that were checked less than their like.
#pragma once

#include "reports/fleet/members.h"

namespace assay {

/// Among the members of one group, by what they were asked to run.
void find_untested(const Members& members, FleetAnalysis& found);

/// A host may have been asked for the same, and yet have skipped a suite or lack a figure. Hosts
/// that are outliers already are passed over.
void find_missing_results(const Pool& pool, FleetAnalysis& found);

}  // namespace assay
