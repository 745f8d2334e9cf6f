// What a cluster's launcher tells each task that it starts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/platform/environment.h"
#include "reports/base/names.h"

namespace assay {

enum class Launcher : uint8_t { kNone, kTorchrun, kOpenMpi, kSlurm };
constexpr auto spellings(Launcher /*tag*/) {
  return spelled("none", "torchrun", "openmpi", "slurm");
}

/// What started this process. It is Slurm only under srun, and neither in the body of a batch
/// script nor at the prompt of `srun --pty bash`.
Launcher detect_launcher(const Environment& environment);

struct Launch {
  Launcher launcher = Launcher::kNone;
  int task = 0;
  int tasks = 1;
  int local_task = 0;  ///< Among the tasks of its host.
  int node = 0;
  std::optional<int> tasks_per_node;
  bool one_host = false;
  std::vector<std::string> addresses;  ///< Of task 0's host. The first that resolves is taken.
  int port = 0;
  bool launcher_hosts_store = false;
  std::string key;  ///< Tells this job from others.
  /// Where each task should be, as far as the launcher says; otherwise empty.
  std::vector<std::string> expected_hosts;
};

/// Throws BadInput, naming the variable.
Launch read_launch(const Environment& environment);

/// A rank or a port. Throws BadInput if it is no number, or is unset and has no fallback.
int number_in(const Environment& environment, const std::string& name,
              std::optional<int> fallback = std::nullopt);

}  // namespace assay
