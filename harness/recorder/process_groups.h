// The objects among a collective's arguments, behind a header that is quick to compile.
#pragma once

#include <ATen/core/ivalue.h>

#include "harness/workload/call.h"

namespace assay::recorder {

/// Nothing if the object is no process group.
std::optional<workload::ProcessGroup> group_in(const c10::IValue& object);

/// Such as `sum`; nothing if the object is no reduction.
std::optional<std::string> reduction_in(const c10::IValue& object);

}  // namespace assay::recorder
