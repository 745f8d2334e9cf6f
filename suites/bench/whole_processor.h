// For the benchmarks that take every core of the processor.
#pragma once

#include <ATen/Parallel.h>

#include "harness/platform/host.h"
#include "harness/protocol/requirements.h"

namespace assay::bench_suite {

/// The threads last as long as the process.
inline Requirements whole_processor() { return {.processor = true, .own_process = true}; }

inline void use_every_core() { at::set_num_threads(granted_cores()); }

}  // namespace assay::bench_suite
