// Finds the bad node or link by testing disjoint pairs of nodes, many at a time.
#pragma once

#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

namespace assay {

using NodePair = std::pair<size_t, size_t>;

/// Tests the pairs at the same time. A score is a speed, or 1 for a right result; 0 is a failure.
using PairTest = std::function<std::vector<double>(const std::vector<NodePair>&)>;

struct FaultLocation {
  std::vector<size_t> nodes;    ///< Bad with two partners that are good with others.
  std::vector<NodePair> links;  ///< Bad twice, between nodes that are good with others.
  int rounds = 0;
};

/// A pair is bad if it scores under half of the upper quartile of all pairs. The sweep over new
/// pairs takes at least `least_sweeps` rounds, and goes on up to `most_sweeps` while nothing is
/// bad, or nothing good. Fewer than three nodes cannot be told apart.
FaultLocation locate_by_pairs(size_t nodes, const PairTest& test, int least_sweeps,
                              int most_sweeps);

}  // namespace assay
