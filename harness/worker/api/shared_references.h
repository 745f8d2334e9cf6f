// References that the first of several processes computes for all, in memory that they inherit.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "harness/oracle/grid.h"

namespace assay {

using NamedReferences = std::vector<std::pair<std::string, Expected>>;

/// Call it before forking. Without it, every process computes its own.
void open_shared_references();

/// What `compute` gave another fork for this key a short while ago, waiting for one that is at it;
/// or else what it gives now.
NamedReferences shared_references(const std::string& key,
                                  const std::function<NamedReferences()>& compute);

}  // namespace assay
