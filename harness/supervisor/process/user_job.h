// Runs the user's own command as if assay were not there.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/platform/environment.h"

namespace assay {

/// Returns its wait status. It shares this process's terminal and streams, and gets the signals
/// that other processes send to this one. Once `is_done`, it is killed with all its descendants.
/// Throws BadInput if it cannot be started.
int run_user_job(const std::vector<std::string>& command, const Environment& environment,
                 const std::function<bool()>& is_done);

/// Returns the job's exit code, or dies of the signal that the job died of.
int end_as(int wait_status);

}  // namespace assay
