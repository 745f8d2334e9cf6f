// LibTorch's values as Python writes them.
#pragma once

#include <ATen/core/function_schema.h>

#include <functional>
#include <span>
#include <string>

#include "harness/torch/compat/aten.h"

namespace assay::python_text {

/// Gives the variable that holds a tensor.
using Variables = std::function<std::string(const at::Tensor&)>;

/// It uses the names `inf` and `nan`.
std::string number(double value);

std::string dtype(at::ScalarType type);

std::string value(const c10::IValue& given, const Variables& variables);

/// A list of a real tensor's elements, with long runs of one value written as products.
std::string elements(const at::Tensor& tensor);

/// The call of an operator of `aten`, without the arguments that have their defaults.
std::string call(const c10::FunctionSchema& schema, std::span<const c10::IValue> arguments,
                 const Variables& variables);

}  // namespace assay::python_text
