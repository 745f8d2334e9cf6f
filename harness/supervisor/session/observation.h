// Runs cases to see what they call, and not to judge the machine: no report is written.
#pragma once

#include <string>
#include <vector>

#include "harness/supervisor/session/options.h"

namespace assay {

struct OperatorCoverage {
  std::string name;
  bool core = false;               ///< It belongs to Core ATen.
  std::vector<std::string> cases;  ///< Those that reach it, each as `suite.case`.

  ASSAY_FIELDS(name, core, cases)
};

/// Every operator of the dispatcher. It runs enough of the selected cases of single operators, on
/// one device, to meet each of their variants and forms.
std::vector<OperatorCoverage> cover_operators(const RunOptions& options);

struct Reproduction {
  std::string script;
  bool fails = false;  ///< The case did, as the script was recorded.
};

/// Runs the case, on one set of devices after another until it fails, and writes what it did as a
/// Python script. Throws BadInput unless `id` names one case that can be so written, and Incomplete
/// if the case cannot run here or fails in a way that a script cannot show.
Reproduction reproduce_in_python(RunOptions options, const std::string& id);

}  // namespace assay
