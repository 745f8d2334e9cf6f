// Makes one Python script of what the ranks of a case have recorded.
#pragma once

#include <string>
#include <vector>

#include "harness/protocol/script_line.h"
#include "harness/supervisor/process/group.h"

namespace assay {

struct RecordedCase {
  WorkItem item;
  Attempt attempt;
  std::vector<std::vector<ScriptLine>> ranks;
};

/// It needs only torch, and exits with 1 if a check fails. `run` says what the case ran on. Throws
/// Incomplete if the recording lacks the check that failed, or has none at all.
std::string python_script(const RecordedCase& recorded, const Report& run);

}  // namespace assay
