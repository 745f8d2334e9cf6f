// Which combinations of a case's values each level runs.
#pragma once

#include <utility>
#include <vector>

#include "harness/worker/api/registry.h"

namespace assay {

/// The valid combinations up to `level`, in order, each with the lowest level that runs it.
///
/// A value's own level always applies. Of a sampled family, `smoke` covers every value, `standard`
/// every pair of values and every combination of the crossed axes, and `deep` every triple too.
/// A combination with a masking value counts only for the tuples that hold that value.
/// The choice depends on the family alone, never on the seed or the machine.
std::vector<std::pair<Combination, Level>> sample(const Family& family, Level level);

}  // namespace assay
