// Case ids, and the selection of cases by level and pattern.
#pragma once

#include <optional>
#include <string>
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

}  // namespace assay
