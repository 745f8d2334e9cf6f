// What `assay-worker` does, by its arguments.
#pragma once

#include <string>
#include <vector>

namespace assay {

/// Returns the exit code.
int worker_main(const std::vector<std::string>& arguments);

}  // namespace assay
