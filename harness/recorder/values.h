// What a recording keeps of a tensor's values.
#pragma once

#include <ATen/core/Tensor.h>

#include "harness/workload/call.h"

namespace assay::recorder {

/// Whether reading it would neither fail nor make a lazy backend compute it early.
bool is_readable(const at::Tensor& tensor);

/// Of a few thousand elements. Those of real numbers have two digits, so that they do not give away
/// a small tensor.
std::optional<workload::Statistics> statistics_of(const at::Tensor& tensor);

/// As in TensorSpec::bytes.
std::string hexadecimal_of(const at::Tensor& tensor);

}  // namespace assay::recorder
