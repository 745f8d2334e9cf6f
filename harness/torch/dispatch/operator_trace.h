// Which operators LibTorch has, and which of them a case calls.
#pragma once

#include <ATen/record_function.h>

#include <string>
#include <vector>

#include "harness/protocol/messages.h"

namespace assay {

/// While one lives, this thread's calls are the harness's own: no trace and no recording has them.
using Unobserved = at::DisableRecordFunctionGuard;

/// Every overload in the dispatcher's `aten` namespace, sorted.
std::vector<OperatorInfo> aten_operators();

/// From now on notes every operator that is called, also by other operators and by autograd.
void trace_operators();

/// Those since the last call, sorted.
std::vector<std::string> take_traced_operators();

}  // namespace assay
