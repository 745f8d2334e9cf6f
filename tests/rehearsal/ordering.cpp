#include "tests/rehearsal/ordering.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <mutex>
#include <ranges>

#include "tests/rehearsal/devices.h"

namespace rehearsal {
namespace {

struct Access {
  uint64_t tick;
  const char* start;
  const char* end;
  bool writes;
};

struct History {
  std::recursive_mutex mutex;
  Clock host;
  std::map<int, CUstream_st> default_streams;
  /// What the host has not waited for yet, oldest first.
  std::map<const CUstream_st*, std::deque<Access>> pending;
};

History& history() {
  // Threads of LibTorch outlive static objects.
  static auto* const kHistory = new History;
  return *kHistory;
}

bool& thread_has_enqueued() {
  thread_local bool has = false;
  return has;
}

void join(Clock& into, const Clock& other) {
  for (const auto& [stream, tick] : other) into[stream] = std::max(into[stream], tick);
}

}  // namespace

cudaStream_t resolve(cudaStream_t stream) {
  if (stream != nullptr && stream != cudaStreamLegacy && stream != cudaStreamPerThread)
    return stream;
  const std::scoped_lock lock(history().mutex);
  return &history()
              .default_streams.try_emplace(current_device(), CUstream_st{current_device()})
              .first->second;
}

Work enqueue(cudaStream_t stream) {
  const std::scoped_lock lock(history().mutex);
  thread_has_enqueued() = true;
  stream = resolve(stream);
  join(stream->clock, history().host);
  ++stream->clock[stream];
  history().pending.try_emplace(stream);
  Work work{stream, stream->clock};
  if (auto* dry_run = DryRun::active()) dry_run->last = work;
  return work;
}

void access(const Work& work, const void* address, size_t bytes, bool writes) {
  if (bytes == 0 || device_of(address) < 0) return;
  const std::scoped_lock lock(history().mutex);
  const auto* start = static_cast<const char*>(address);
  for (const auto& [stream, accesses] : history().pending) {
    if (stream == work.stream) continue;
    const uint64_t known = work.clock.contains(stream) ? work.clock.at(stream) : 0;
    for (const auto& other : std::views::reverse(accesses)) {
      if (other.tick <= known) break;
      if ((writes || other.writes) && other.start < start + bytes && start < other.end)
        return fail_for_good("memory is used with no wait for another stream that uses it");
    }
  }
  const uint64_t tick = work.clock.at(work.stream);
  if (tick > history().host[work.stream])
    history().pending[work.stream].push_back({tick, start, start + bytes, writes});
}

void record(cudaEvent_t event, cudaStream_t stream) {
  const std::scoped_lock lock(history().mutex);
  event->clock = resolve(stream)->clock;
  event->recorded =
      std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now().time_since_epoch())
          .count();
}

void wait_in_stream(cudaStream_t stream, cudaEvent_t event) {
  const std::scoped_lock lock(history().mutex);
  join(resolve(stream)->clock, event->clock);
}

void wait_on_host(const Clock& clock) {
  // What a watchdog learns by polling orders nothing for the threads that work.
  if (!thread_has_enqueued()) return;
  const std::scoped_lock lock(history().mutex);
  join(history().host, clock);
  for (auto& [stream, accesses] : history().pending) {
    while (!accesses.empty() && accesses.front().tick <= history().host[stream])
      accesses.pop_front();
  }
}

void wait_for_device(int device) {
  const std::scoped_lock lock(history().mutex);
  thread_has_enqueued() = true;
  Clock all;
  for (const auto& [stream, accesses] : history().pending) {
    if (stream->device == device) join(all, stream->clock);
  }
  wait_on_host(all);
}

DryRun*& DryRun::active() {
  thread_local DryRun* dry_run = nullptr;
  return dry_run;
}

cudaError_t launch(cudaStream_t stream, dim3 grid, dim3 block) {
  constexpr unsigned kMostRows = 65535;
  constexpr unsigned kMostThreads = 1024;
  if (DryRun::active() == nullptr) fail_for_good("a kernel was launched outside any operator");
  if (const auto error = use_context()) return error;
  if (resolve(stream)->device != current_device()) return note(cudaErrorInvalidResourceHandle);
  static const bool kIsTooOld =
      setting("REHEARSAL_CAPABILITY") < setting("REHEARSAL_LEAST_CAPABILITY");
  if (kIsTooOld) return note(cudaErrorNoKernelImageForDevice);
  const uint64_t threads = uint64_t{block.x} * block.y * block.z;
  if (std::min({grid.x, grid.y, grid.z}) == 0 || grid.x > INT32_MAX ||
      std::max(grid.y, grid.z) > kMostRows || threads == 0 || threads > kMostThreads ||
      block.z > 64)
    return note(cudaErrorInvalidConfiguration);
  enqueue(stream);
  return cudaSuccess;
}

}  // namespace rehearsal
