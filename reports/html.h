// report.html.
#pragma once

#include <string>

#include "reports/report.h"
#include "reports/verdict.h"

namespace assay {

/// One page that works offline: the verdict and its reasons, the suites, the failures, the known
/// defects and what was not tested.
std::string to_html(const Report& report, const Summary& summary);

}  // namespace assay
