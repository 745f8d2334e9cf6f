// `assay gate`.
#pragma once

#include <ctime>
#include <filesystem>
#include <vector>

#include "reports/baseline/baseline.h"
#include "reports/formats/document.h"
#include "reports/policy/policy.h"

namespace assay {

/// It passes if every report does. Without a policy, that of an empty file applies. Throws BadInput
/// if a report cannot be read, or would thereby lose the rules that it was held to.
Decision gate(const std::optional<Policy>& given, const std::optional<Baseline>& baseline,
              const std::vector<std::filesystem::path>& files, std::time_t now);

}  // namespace assay
