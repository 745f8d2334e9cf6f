// Starts ranks by forking.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace assay {

/// A spawned rank was killed, or exited, before it had answered.
struct RankDied : std::runtime_error {
  RankDied(int rank, int status);
  int wait_status;
};

struct SpawnAnswer {
  std::string bytes;
  bool failed = false;  ///< The other ranks may be waiting for this one, and are not waited for.
};

/// Runs `body` in `count` forks, and returns their answers by rank; after a failed answer, that one
/// alone. Throws if a rank throws or dies. No rank outlives the call.
///
/// A fork can use neither a device that its parent has used, nor its parent's thread pools.
std::vector<std::string> spawn_ranks(
    int count, const std::function<SpawnAnswer(int rank, const std::string& store_path)>& body);

}  // namespace assay
