// junit.xml, for Jenkins, GitLab and their like.
#pragma once

#include <span>
#include <string>

#include "reports/analysis/verdict.h"
#include "reports/model/report.h"

namespace assay {

/// One test case per result and per violation of a policy, and `assay.verdict`, which fails
/// whenever the verdict is not `pass`: a CI page must not be green for a run that checked nothing.
std::string to_junit(const Report& report, const Summary& summary);

/// The same for several reports, whose summaries line up with them.
std::string to_junit(std::span<const Report> reports, std::span<const Summary> summaries);

}  // namespace assay
