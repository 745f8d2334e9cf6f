// How much of a replayed workload was checked, and how well.
#pragma once

#include "reports/model/report.h"

namespace assay {

/// One for each kind of bound. Nothing unless the report has every result of a workload's run.
std::optional<std::vector<BoundShare>> bound_shares(const Report& report);

/// What a report of a workload does not speak for.
std::vector<std::string> beyond_the_workload(const Report& report);

}  // namespace assay
