// The values of a replayed call's inputs.
#pragma once

#include "fixtures/operators/problem.h"
#include "suites/workload/input.h"

namespace assay::replay {

/// Like those that the job had. A tensor that was constant would hide most errors, and so is given
/// a spread; one of zeros gets the magnitude `scale`.
Array values_like(const Input& input, Random& random, const Shape& period, ops::Domain domain,
                  double scale);

/// The root mean square of the smallest of the call's tensors that was not zero, or 1.
double smallest_scale(const workload::Call& call);

/// Those that `assay record --tensors` has kept, as a contiguous host tensor.
at::Tensor real_values(const Input& input);

}  // namespace assay::replay
