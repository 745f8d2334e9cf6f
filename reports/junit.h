// junit.xml, for Jenkins, GitLab and their like.
#pragma once

#include <string>

#include "reports/report.h"
#include "reports/verdict.h"

namespace assay {

/// One test case per result, and `assay.verdict`, which fails whenever the verdict is not `pass`:
/// a CI page must not be green for a run that checked nothing.
std::string to_junit(const Report& report, const Summary& summary);

}  // namespace assay
