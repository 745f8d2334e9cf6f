// report.json.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "reports/analysis/verdict.h"
#include "reports/model/report.h"

namespace assay {

/// `cases` comes last, one case per line, so that a reader can stop after the summary.
std::string to_json(const Report& report, const Summary& summary);

/// What `assay probe --json` prints.
std::string to_json(const Machine& machine);

/// Throws BadInput for text that is not a whole, undamaged report of this schema, or is beyond the
/// limits.
Report parse_report(std::string_view text);

/// A report.json, or the folder that holds it. Throws BadInput, naming the file.
Report read_report(const std::filesystem::path& path);

/// The same in half the memory: only failures keep their parameters and their command.
Report read_report_briefly(const std::filesystem::path& path);

struct SummarizedReport {
  Report report;
  Summary summary;
};

/// A report without its `cases`, whose statuses are counted and held to the summary without being
/// parsed. Nothing unless it is one host's, is laid out as assay writes it, and adds up.
std::optional<SummarizedReport> read_report_head(const std::filesystem::path& file);

}  // namespace assay
