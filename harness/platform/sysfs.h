// The files in which the kernel shows the machine.
#pragma once

#include <filesystem>
#include <string>

#include "harness/platform/environment.h"

namespace assay {

/// The folder with sys/, proc/ and dev/: `/`, unless ASSAY_SYSTEM_ROOT names a made-up tree.
std::filesystem::path system_root(const Environment& environment);

/// A one-line file of the kernel's; empty if there is none.
std::string read_attribute(const std::filesystem::path& path);

/// Containers leave out the files of devices that are not granted, and control groups forbid
/// opening them in this `mode`.
bool is_granted_file(const std::filesystem::path& device_file, int mode);

}  // namespace assay
