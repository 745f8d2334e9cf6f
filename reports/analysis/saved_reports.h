// Finds and opens saved reports, and refuses those that are damaged.
#pragma once

#include <filesystem>
#include <vector>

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

struct FoundReports {
  /// Each report.json. A folder that cannot be listed may hide one, so it is listed as one.
  std::vector<std::filesystem::path> files;
  /// The folders directly below that have no report, and those of them that have no file at all.
  std::vector<std::filesystem::path> without_report;
  std::vector<std::filesystem::path> empty;
};

/// Follows links to folders, each of which is read once. `out` is where the caller will write, so
/// it need have no report. With `stops_at_reports`, what lies below a report's own folder is left
/// out.
FoundReports find_reports(const std::filesystem::path& folder, const std::filesystem::path& out,
                          bool stops_at_reports);

}  // namespace assay
