// The fork server that has imported torch in Python, so that its forks need not.
#pragma once

#include <filesystem>

#include "harness/protocol/messages.h"

namespace assay {

/// Before any fork. Compilers keep their caches in `folder`. Throws with the cause.
void import_in_python(Preload preload, const std::filesystem::path& folder);

/// In a fork of that server, it tells only whether the fork can use its devices. In any other it
/// looks for a Python, and imports no torch.
PythonInfo describe_python(const PythonQuery& query);

}  // namespace assay
