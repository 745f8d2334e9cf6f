#include "harness/worker/server/huge_pages.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <sstream>

#include "reports/base/files.h"
#include "reports/base/text.h"

namespace assay {

void move_into_huge_pages() {
  // MADV_COLLAPSE, which came with Linux 6.1.
  constexpr int kCollapse = 25;
  constexpr uintptr_t kLeastBytes = 16U << 20U;
  uintptr_t start = 0;
  uintptr_t end = 0;
  for (const auto& line : split(read_file("/proc/self/smaps").value_or(""), '\n')) {
    std::istringstream words(line);
    if (line.starts_with("Anonymous:")) {
      std::string label;
      uintptr_t kibibytes = 0;
      words >> label >> kibibytes;
      // A range that is mostly untouched would grow.
      if (const auto size = end - start; size >= kLeastBytes && 1024 * kibibytes > size / 10 * 9)
        madvise(std::bit_cast<void*>(start), size, kCollapse);
    } else if (line.find('-') < line.find(' ')) {
      char dash = 0;
      words >> std::hex >> start >> dash >> end;
    }
  }
}

void grow_heap_in_huge_pages() {
  // Less than the free memory that main() lets the heap keep.
  constexpr size_t kBytes = 192U << 20U;
  mallopt(M_MMAP_MAX, 0);
  // Under a limit, threads and libraries may need that address space.
  if (rlimit space{}; getrlimit(RLIMIT_AS, &space) != 0 || space.rlim_cur != RLIM_INFINITY) return;
  const std::unique_ptr<void, decltype(&free)> block(aligned_alloc(getpagesize(), kBytes), free);
  if (block) madvise(block.get(), kBytes, MADV_HUGEPAGE);
}

}  // namespace assay
