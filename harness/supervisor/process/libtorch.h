// Finds the node's LibTorch for an installed assay, and the active Python's.
#pragma once

#include <filesystem>
#include <optional>

#include "harness/platform/environment.h"
#include "reports/model/report.h"

namespace assay {

/// The environment in which `worker` finds its LibTorch. A worker in a build folder knows where
/// that is, unless ASSAY_LIBTORCH says otherwise. Throws Incomplete, saying how to point at one.
Environment with_libtorch(Environment environment, const std::filesystem::path& worker);

/// Nothing if the active Python has no torch, or has the one that is `checked`.
std::optional<OtherTorch> other_active_torch(const Environment& environment,
                                             const TorchInfo& checked);

// This release of assay, and the LibTorch that its worker was built for.
extern const char* const kAssayVersion;
extern const char* const kTorchVersion;
extern const char* const kTorchRoot;
extern const bool kTorchHasCuda;

}  // namespace assay
