// A recorded call's arguments, as this LibTorch's operator takes them.
#pragma once

#include <ATen/core/function_schema.h>

#include <functional>

#include "harness/torch/compat/aten.h"
#include "harness/workload/call.h"

namespace assay::replay {

/// Throws NotImplementedError if this release lacks the operator, or one of the call's arguments.
const c10::FunctionSchema& schema_of(const workload::Call& call);

/// A real number, whichever way the file holds it; nothing for any other value.
std::optional<double> number_in(const workload::Value& value);

using TensorOf = std::function<at::Tensor(const workload::TensorSpec&)>;

/// In the order of the schema. Throws for a value of another type than the schema's, and for text
/// that is no mode's name.
std::vector<c10::IValue> bind(const workload::Call& call, const c10::FunctionSchema& schema,
                              const TensorOf& tensor_of, at::Device device);

/// Throws BadInput unless each argument has a type that the operator takes, if this release has it.
void check_types(const workload::Call& call);

/// The function that calls the operator, and returns the tensors among its results.
std::function<std::vector<at::Tensor>(std::vector<c10::IValue>)> caller_of(
    const c10::FunctionSchema& schema);

}  // namespace assay::replay
