// Whether a report that was read is still as it was written.
#pragma once

#include "reports/model/summary.h"

namespace assay {

/// Throws BadInput if one of its lists is shorter than the saved summary says, or a device is
/// repeated. It needs no cases.
void check_lists(const Report& report, const Summary& saved);

/// Throws BadInput if the report or one of its hosts disagrees with the summary that was saved with
/// it. Marks it as unexplained if it was saved with a worse verdict than it now has.
void check_integrity(Report& report, const Summary& saved);

}  // namespace assay
