// Makes forks cheaper.
#pragma once

namespace assay {

/// A fork copies an entry for every page that this process has written, and a CUDA build of
/// LibTorch writes 40,000 as it loads. This moves them into huge pages, where the kernel is able
/// to.
void move_into_huge_pages();

}  // namespace assay
