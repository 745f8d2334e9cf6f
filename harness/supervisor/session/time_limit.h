// Runs the most telling cases that fit a time: a budget, or a stage of an acceptance.
#pragma once

#include "harness/supervisor/session/execution.h"

namespace assay {

/// Whether the case runs however little time there is. For a budget, those are the basics. An
/// acceptance adds those that find bad hardware, and those that its policy asks for.
bool is_essential(const CaseSpec& spec, const CaseOptions& options);

/// Whether the time is long enough to try the case at all.
bool may_fit(const CaseSpec& spec, const CaseOptions& options);

/// Runs the essential cases, and then as many of the others as fit, and adds them to the report.
/// Its plan then says how many did not. After a device has hung or failed its basics, nothing more
/// is run.
void run_until(const Execution& execution, const std::vector<CaseSpec>& cases,
               Clock::time_point end);

}  // namespace assay
