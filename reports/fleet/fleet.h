// `assay fleet`.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "reports/formats/document.h"

namespace assay {

/// It fails if there is an outlier, and is incomplete with no report at all. Throws BadInput.
Decision judge_fleet(const std::filesystem::path& folder, const std::filesystem::path& out,
                     const std::vector<std::string>& expected_hosts, double least_effect);

}  // namespace assay
