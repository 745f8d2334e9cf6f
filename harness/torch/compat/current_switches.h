// Reads LibTorch's precision switches, whose interface has changed from release to release.
#pragma once

#include <ATen/Context.h>

#include "harness/torch/compat/quiet_warnings.h"

namespace assay {

/// `read` asks the context for one switch. Since 2.9 there is a second set of
/// switches, and the first throws if the two disagree: then one of them allows it.
template <class Read>
bool is_tf32_on(Read read) try {
  const QuietWarnings quiet;
  return read(at::globalContext());
} catch (const c10::Error&) {
  return true;
}

inline bool allows_reduced_precision_reductions() {
  // Since 2.10 it is an enumeration, whose first value allows the most.
  const auto allows = []<class Setting>(Setting setting) {
    return std::is_enum_v<Setting> == (static_cast<int>(setting) == 0);
  };
  return allows(at::globalContext().allowBF16ReductionCuBLAS()) ||
         allows(at::globalContext().allowFP16ReductionCuBLAS());
}

}  // namespace assay
