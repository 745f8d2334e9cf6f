// Whether the selected devices meet what a case requires.
#pragma once

#include "harness/platform/devices.h"
#include "harness/protocol/requirements.h"

namespace assay {

/// `devices>=2`, `bf16` and so on.
std::vector<std::string> describe(const Requirements& needs);

/// Names every unmet requirement and what was found, or is empty if the case can run on `devices`
/// of the target: `Requires: [devices>=2, 1 selected + bf16, cuda:0 has none]`.
std::string skip_reason(const Requirements& needs, const Target& target,
                        const std::vector<int>& devices, const std::string& torch_version);

}  // namespace assay
