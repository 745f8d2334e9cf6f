// Where this process stands among the ranks of a strategy.
#pragma once

#include "harness/platform/launcher.h"
#include "harness/torch/backends/backend.h"

namespace assay {

class ClusterEnvironment {
 public:
  virtual ~ClusterEnvironment() = default;

  /// Joins the group of `size` ranks as `rank`.
  virtual Communicator connect(Backend& backend, at::Device device, int rank, int size) const;

  /// Throws std::invalid_argument if the launcher started another job than `processes` on each of
  /// `nodes` nodes.
  void validate(int processes, int nodes) const;

  [[nodiscard]] bool has_launcher() const { return launch.launcher != Launcher::kNone; }

  Launch launch;               ///< Without a launcher, only `local_task` and `node` count.
  bool started_ranks = false;  ///< Whether something has started the other ranks.
  std::string store_file;      ///< Where the ranks meet, in place of the launch's address.
};

/// Throws BadInput, naming the variable, for a value that is no number or no list of hosts.
std::shared_ptr<ClusterEnvironment> detect_cluster(const Environment& environment);

}  // namespace assay
