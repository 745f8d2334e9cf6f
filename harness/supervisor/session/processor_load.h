// How a burn-in of the processor takes all its cores.
#pragma once

#include <algorithm>
#include <cstdint>

namespace assay {

/// Of the suites' groups that run at once on the processor, and of its ranks in a case or a job.
constexpr int kMostProcessorRanks = 16;

struct ProcessorLoad {
  int ranks;
  int threads;  ///< Of each.
};

/// A rank for each core loads it best. Every rank connects to every other and takes memory, so
/// beyond a point they get more threads instead.
inline ProcessorLoad load_for(int cores, int least_threads, int64_t free_bytes, bool in_job) {
  constexpr int64_t kBytesPerRank = int64_t{512} << 20U;
  constexpr int64_t kMostAlone = 64;
  const auto each = [&](int parts) { return (cores + parts - 1) / parts; };
  const auto most = static_cast<int>(std::clamp<int64_t>(
      free_bytes / kBytesPerRank, 2, in_job ? kMostProcessorRanks : kMostAlone));
  const int threads = std::max(least_threads, each(most));
  return {std::max(2, each(threads)), threads};
}

}  // namespace assay
