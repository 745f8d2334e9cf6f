// Work is done at once, but each stream has a vector clock. So memory that two streams use with no
// wait between them is an error, as it would be a race on a device.
#pragma once

#include <cuda_runtime_api.h>

#include <map>
#include <optional>
#include <utility>

namespace rehearsal {

/// For each stream, how much of its work is known to be over.
using Clock = std::map<const CUstream_st*, uint64_t>;

}  // namespace rehearsal

// NOLINTBEGIN(readability-identifier-naming): the vendor's names, which its headers leave undefined
struct CUstream_st {
  int device = 0;
  rehearsal::Clock clock;
};

struct CUevent_st {
  int device = 0;
  rehearsal::Clock clock;
  double recorded = 0;  ///< In milliseconds.
};
// NOLINTEND(readability-identifier-naming)

namespace rehearsal {

/// One kernel, copy or collective.
struct Work {
  cudaStream_t stream = nullptr;
  Clock clock;
};

/// The default stream of the current device for a null or special handle.
cudaStream_t resolve(cudaStream_t stream);

Work enqueue(cudaStream_t stream);

/// Fails for good if it races with other work. The host's memory is not watched.
void access(const Work& work, const void* address, size_t bytes, bool writes);

void record(cudaEvent_t event, cudaStream_t stream);
void wait_in_stream(cudaStream_t stream, cudaEvent_t event);
void wait_on_host(const Clock& clock);
void wait_for_device(int device);

/// While one lives, this thread runs an operator's host code: kernels are expected, and copies
/// move nothing.
class DryRun {
 public:
  DryRun() : outer_(std::exchange(active(), this)) {}
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;
  ~DryRun() { active() = outer_; }

  static DryRun*& active();

  std::optional<Work> last;

 private:
  DryRun* outer_;
};

/// A kernel, which does nothing. Outside a DryRun nobody would compute its results.
cudaError_t launch(cudaStream_t stream, dim3 grid = {}, dim3 block = {});

}  // namespace rehearsal
