// Finds the reports of many nodes below one folder.
#pragma once

#include <filesystem>
#include <vector>

namespace assay {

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
