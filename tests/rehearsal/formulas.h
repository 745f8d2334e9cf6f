// The values of operators for which no kernel of the CPU can stand in.
#pragma once

#include <ATen/core/ivalue.h>

#include <map>
#include <string>
#include <vector>

#include "harness/torch/compat/aten.h"

namespace rehearsal {

/// On the host, by their names in the schema.
using Arguments = std::map<std::string, c10::IValue>;

/// The operator's first results. The others are left as its host code made them.
using Formula = std::vector<at::Tensor> (*)(const Arguments&);

/// Null if the CPU's kernel serves.
Formula formula_for(const std::string& name);

}  // namespace rehearsal
