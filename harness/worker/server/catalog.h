// Case ids, and the selection of cases by level and pattern.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "harness/worker/api/registry.h"

namespace assay {

struct Instance {
  const Family* family;
  Combination combination;
};

/// Any valid combination of values has an id, whichever level samples it.
std::optional<Instance> find_case(const std::vector<Family>& all, const std::string& id);

/// A filter is an id, the `suite.case` part of ids, or a glob over the ids of the level.
/// Throws std::logic_error if the families are ill-declared.
Catalog select_cases(const std::vector<Family>& all, const Selection& selection);

/// Whether it can be a part of an id.
bool is_legal_name(std::string_view name);

/// The valid combinations up to `level`, in order, each with the lowest level that runs it.
///
/// A value's own level always applies. Of a sampled family, `smoke` covers every value, `standard`
/// every pair of values and every combination of the crossed axes, and `deep` every triple too.
/// A combination with a masking value counts only for the tuples that hold that value.
/// The choice depends on the family alone, never on the seed or the machine.
std::vector<std::pair<Combination, Level>> sample(const Family& family, Level level);

}  // namespace assay
