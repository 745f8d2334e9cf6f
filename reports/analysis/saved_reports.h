// Opens saved reports, and refuses those that are damaged.
#pragma once

#include <filesystem>

#include "reports/model/summary.h"

namespace assay {

/// Throws BadInput for text that is not a whole, undamaged report, or is beyond the limits.
Report parse_report(std::string_view text);

/// A report.json, or the folder that holds it. Throws BadInput, naming the file.
Report read_report(const std::filesystem::path& path);

/// The same in half the memory: only failures keep their parameters and their command.
Report read_report_briefly(const std::filesystem::path& path);

/// A report without its `cases`, many times faster. Nothing unless it is one host's and adds up.
std::optional<SummarizedReport> read_report_head(const std::filesystem::path& file);

}  // namespace assay
