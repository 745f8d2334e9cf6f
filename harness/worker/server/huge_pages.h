// Huge pages, which make forks and page faults cheaper.
#pragma once

namespace assay {

/// A fork copies an entry for every page that this process has written, and a CUDA build of
/// LibTorch writes 40,000 as it loads. This moves them into huge pages, where the kernel is able
/// to.
void move_into_huge_pages();

/// From now on even large blocks come from the heap, whose next part is in huge pages. The largest
/// references would otherwise spend their time in page faults.
void grow_heap_in_huge_pages();

}  // namespace assay
