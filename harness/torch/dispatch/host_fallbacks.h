// Sees operators that a backend quietly runs on the host, if it does so through LibTorch's own
// cpu_fallback, as the backends of XPU, Gaudi and Ascend do.
#pragma once

#include <string>
#include <vector>

namespace assay {

/// From now on, in this process and its forks.
void track_host_fallbacks();

/// The operators that fell back since the last call, sorted.
std::vector<std::string> take_host_fallbacks();

}  // namespace assay
