// Turns calls that only one backend or one release can make into calls that all can.
#pragma once

#include "harness/workload/call.h"

namespace assay::workload {

/// A kernel of attention or of a normalisation, such as cuDNN's, becomes the operator that chooses
/// among those kernels, or that operator's backward pass. A collective gets the name and the
/// arguments that it has in torch.distributed. Any other call stays as it is.
Call portable(Call call);

/// Whether portable() gives a collective this operator.
bool is_collective(std::string_view operation);

}  // namespace assay::workload
