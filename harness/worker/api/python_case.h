// Declares cases whose bodies are Python. They are declared here, so that a machine without Python
// can list them and say why they are skipped. docs/writing-a-case.md is the guide.
//
//   const PythonCases kCases("recompute/layers", {}, {
//       {"same_gradients", {choices("form", "reentrant selective"), precisions(...).info}}});
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/worker/api/registry.h"

namespace assay {

struct PythonCase {
  const char* name;  ///< Of the function. It takes a `Case`, and each axis's label under its name.
  std::vector<AxisInfo> axes;
  Requirements needs;
  /// If set, the levels sample the combinations, as with CaseBuilder::sampled().
  std::optional<size_t> crossed_axes;
  std::function<bool(const Params&)> where;
  CaseKind kind = CaseKind::kCompute;
};

/// A static object of this type adds the functions of `suites/MODULE.py` to the suite of its
/// folder. They are not in the level `smoke`.
struct PythonCases {
  PythonCases(const std::string& module, const Requirements& needs,
              const std::vector<PythonCase>& cases);
};

/// An axis whose labels are separated by spaces, and require nothing.
AxisInfo choices(const std::string& name, const std::string& labels);

}  // namespace assay
