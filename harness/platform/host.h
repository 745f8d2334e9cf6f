// What can be learnt from the kernel, without touching a driver.
#pragma once

#include <filesystem>

#include "harness/platform/environment.h"
#include "reports/model/machine.h"

namespace assay {

CpuInfo probe_cpu();

/// How many cores this process may use: by its affinity, and by the quotas of its control groups.
int granted_cores(const std::filesystem::path& root = "/");

/// The folders of this process's control group for a controller, and of the groups above it.
std::vector<std::filesystem::path> cgroup_folders(const std::string& controller,
                                                  const std::filesystem::path& root = "/");

/// The bytes that this process could still take, within the limits of its control groups. It
/// first returns the heap that was freed to the kernel.
int64_t available_memory(const std::filesystem::path& root = "/");

/// Everything but `torch` and `backends`.
Machine probe_host(const Environment& environment);

}  // namespace assay
