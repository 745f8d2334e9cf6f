// Joins the reports of the tests of one ctest run.
#pragma once

#include <filesystem>

#include "reports/model/report.h"

namespace assay {

/// Merges the report of every folder in `parts`. It counts as an unfiltered run if together they
/// selected every case of their level. It is incomplete with fewer than `total` different parts, or
/// one that is damaged or of another kind of run. Throws BadInput if there is none.
Report merge_parts(const std::filesystem::path& parts, size_t total);

}  // namespace assay
