// Holds reports to a policy. `--policy` and `assay gate` both come here, and so agree.
#pragma once

#include <ctime>
#include <span>

#include "reports/policy/policy.h"

namespace assay {

/// ResultType each report, and each host of a job, its PolicyResult in place of any earlier one.
/// The reports of one host together must show the level, the required cases and the floors.
void apply_policy(const Policy& policy, std::span<Report> reports, std::time_t now);

}  // namespace assay
