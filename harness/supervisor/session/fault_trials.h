// `assay selftest`: injects each fault, and sees which cases catch it.
#pragma once

#include <functional>
#include <string>

#include "harness/supervisor/session/options.h"

namespace assay {

/// Each fault whose name matches a filter is run against the suite that should catch it, up to the
/// first catch; with `full_matrix`, against every suite. A catch counts only if the fault struck in
/// that case, and the case passes without it. It passes if all that can strike on these
/// devices were caught, and is incomplete if none can. Throws BadInput, and
/// Incomplete if a run cannot finish.
Verdict run_selftest(const Options& options, bool full_matrix,
                     const std::function<void(const std::string&)>& print);

/// One line for each fault that the filters pick.
std::string list_faults(const Options& options);

}  // namespace assay
