// A document as one page that works offline.
#pragma once

#include <string>

#include "reports/formats/document.h"
#include "reports/model/report.h"

namespace assay {

/// The verdict and the sections need no script. The viewer draws the rest from `data`, which is
/// JSON.
std::string to_html(const Document& document, const std::string& data);

/// The `data` of a run.
std::string viewer_data(const Report& report);

}  // namespace assay
