// report.json.
#pragma once

#include <string>
#include <string_view>

#include "reports/report.h"
#include "reports/verdict.h"

namespace assay {

/// `cases` comes last, one case per line, so that a reader can stop after the summary.
std::string to_json(const Report& report, const Summary& summary);

/// What `assay probe --json` prints.
std::string to_json(const Machine& machine);

/// Throws BadInput for text that is not a whole report of this schema.
Report parse_report(std::string_view text);

}  // namespace assay
