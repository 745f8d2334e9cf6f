// Preloaded into the worker by ci/like_devices.py. It adds up the processor time that the cases
// spend in LibTorch's operators, in the file that KERNEL_TIME_FILE names. The harness's own copies
// to and from a device are hidden from observers, and so do not count.
#include <ATen/record_function.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <ctime>

namespace {

std::atomic<int64_t>* total_nanoseconds = nullptr;
thread_local int depth = 0;
thread_local int64_t start = 0;

int64_t thread_nanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (time.tv_sec * 1'000'000'000) + time.tv_nsec;
}

std::unique_ptr<at::ObserverContext> enter(const at::RecordFunction& /*call*/) {
  if (depth++ == 0) start = thread_nanoseconds();
  return nullptr;
}

void leave(const at::RecordFunction& /*call*/, at::ObserverContext* /*context*/) {
  if (--depth == 0) *total_nanoseconds += thread_nanoseconds() - start;
}

[[gnu::constructor]] void install() {
  const char* path = std::getenv("KERNEL_TIME_FILE");
  const int file = path == nullptr ? -1 : open(path, O_RDWR | O_CLOEXEC);
  void* memory = mmap(nullptr, sizeof(int64_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) std::abort();
  total_nanoseconds = static_cast<std::atomic<int64_t>*>(memory);
  at::addGlobalCallback(at::RecordFunctionCallback(enter, leave));
}

}  // namespace
