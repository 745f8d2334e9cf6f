// The tensors inside an operator's boxed argument or result, which may be a list or a list of
// lists.
#pragma once

#include <ATen/core/ivalue.h>

#include <functional>
#include <vector>

#include "harness/torch/compat/aten.h"

namespace assay {

/// Appends the defined ones.
void collect_tensors(const c10::IValue& value, std::vector<at::Tensor>& tensors);

/// The same value with each tensor replaced.
c10::IValue map_tensors(const c10::IValue& value,
                        const std::function<at::Tensor(const at::Tensor&)>& function);

}  // namespace assay
