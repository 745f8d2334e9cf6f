// What the viewer needs of a run.
#pragma once

#include <string>

#include "reports/model/report.h"

namespace assay {

/// JSON, for to_html().
std::string viewer_data(const Report& report);

}  // namespace assay
