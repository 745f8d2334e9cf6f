// For the loops that every element of every case goes through.
#pragma once

/// Compiles a function for AVX2 as well, and lets the loader choose. Both round alike, since no
/// product is fused with a sum. Clang has this for no template.
#if defined(__x86_64__) && !defined(__clang__)
#define ASSAY_WITH_AVX2 [[gnu::target_clones("avx2", "default")]]
#else
#define ASSAY_WITH_AVX2
#endif
