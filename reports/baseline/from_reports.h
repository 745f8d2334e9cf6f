// `assay baseline`.
#pragma once

#include <filesystem>
#include <vector>

#include "reports/baseline/baseline.h"

namespace assay {

/// The failures of trusted nodes. Throws BadInput, naming them, if any is flaky, differs between
/// like devices or is not the stack's, and for a report that is unfinished.
Baseline baseline_from(const std::vector<std::filesystem::path>& files);

}  // namespace assay
