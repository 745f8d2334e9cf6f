// Loads what --plugin names.
#pragma once

#include <string>
#include <vector>

namespace assay {

/// Each is a library's path or `python:MODULE`. Once per process, after the fork: a vendor's code
/// may touch its driver as it loads. Throws BadInput with the cause.
void load_plugins(const std::vector<std::string>& plugins);

/// The same, and returns the operators that they replaced. It also throws for a plug-in that does
/// nothing, since the run would then pass with the vendor's stack untouched.
std::vector<std::string> inspect_plugins(const std::vector<std::string>& plugins);

}  // namespace assay
