// Where this process stands in a job that a launcher started.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "harness/platform/environment.h"
#include "harness/torch/backends/backend.h"

namespace assay {

class ClusterEnvironment {
 public:
  virtual ~ClusterEnvironment() = default;

  /// Joins the group of `size` ranks as `rank`.
  virtual Communicator connect(Backend& backend, at::Device device, int rank_in_group,
                               int size) const;

  /// Throws std::invalid_argument if the launcher started another job than `processes` on each of
  /// `node_count` nodes.
  void validate(int processes, int node_count) const;

  std::string name = "none";
  bool started_ranks = false;  ///< Whether something has started the other ranks.
  std::optional<int> world_size;
  std::optional<int> rank;
  int local_rank = 0;
  int node_rank = 0;
  std::optional<int> nodes;
  std::optional<int> tasks_per_node;
  Rendezvous rendezvous;  ///< Its rank and size are not used.
};

/// In Lightning's order: `torchrun`, `slurm`, `openmpi`, else `none`. Throws
/// std::invalid_argument, naming the variable, for a value that is no number, and BadInput for a
/// malformed list of hosts.
std::shared_ptr<ClusterEnvironment> detect_cluster(const Environment& environment);

}  // namespace assay
