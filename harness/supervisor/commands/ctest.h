// What ctest needs from assay, and what it hands back.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/supervisor/session/options.h"

namespace assay {

constexpr int kCtestSkipCode = 77;

/// A resource spec file with one `gpus` slot per device of the target.
void write_ctest_resources(const std::filesystem::path& path, const std::optional<Target>& target);

/// CMake code that adds one test per `suite.case`, and the two that open and close the run. Every
/// test claims all the target's devices, because ctest would hand a lone test the first free one.
std::string ctest_script(const std::vector<CaseSpec>& cases, const std::optional<Target>& target,
                         const RunOptions& options, const std::filesystem::path& folder);

/// The devices that ctest granted this test, if it granted any.
std::optional<DeviceRequest> ctest_devices(const Environment& environment);

}  // namespace assay
