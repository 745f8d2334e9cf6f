// `assay compare`.
#pragma once

#include <filesystem>
#include <vector>

#include "reports/formats/document.h"

namespace assay {

/// Compares every further report with the first. It fails on a regression, and is incomplete if the
/// first is, or if no case ran in both. Throws BadInput if a file cannot be read.
Decision compare_files(const std::vector<std::filesystem::path>& files);

}  // namespace assay
