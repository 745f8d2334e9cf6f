// report.json, to and from the model.
#pragma once

#include <filesystem>
#include <istream>

#include "reports/model/report.h"
#include "reports/model/summary.h"

namespace assay {

constexpr size_t kLargestReport = size_t{512} << 20U;

/// `cases` comes last, one case per line, so that a reader can stop after the summary.
std::string to_json(const Report& report, const Summary& summary);

/// What `assay probe --json` prints.
std::string to_json(const Machine& machine);

/// A report of any release, with the summary that was saved in it. If `is_brief`, only failures
/// keep their parameters and their command. Throws std::runtime_error.
SummarizedReport decode_report(std::istream& stream, bool is_brief);

/// The same without its `cases`, whose statuses are counted but which are not parsed. Nothing
/// unless it is laid out as to_json() writes it, and the counts are the summary's.
std::optional<SummarizedReport> decode_report_head(const std::filesystem::path& file);

/// Brings a report of an earlier release up to date. The two functions above call it.
void migrate(Report& report);

}  // namespace assay
