// Joins the reports of the tests of one ctest run.
#pragma once

#include <filesystem>

#include "reports/report.h"

namespace assay {

/// Merges the report of every folder in `parts`. With `total` of them, the result counts as an
/// unfiltered run. A part that is damaged, or belongs to another kind of run, makes it incomplete.
/// Throws BadInput if there is none.
Report merge_parts(const std::filesystem::path& parts, size_t total);

}  // namespace assay
