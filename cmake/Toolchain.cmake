# Language level, warnings, output folders and ccache.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

# Most of a file's compile time is its headers, so the files of a target are compiled in groups.
option(CMAKE_UNITY_BUILD "Compile several files at a time" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16 CACHE STRING "How many files are compiled at a time")
# A library need not wait for those that it will be linked with.
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)

# These let the loops that are marked `omp simd` use vectors. They change no value.
set(vector_options -fopenmp-simd -fno-trapping-math)
# A higher level builds much slower, and only the references gain from it: see assay_optimize.
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O1)
  set(ASSAY_REFERENCE_LEVEL -O2 ${vector_options})
else()
  add_compile_options(${vector_options})
endif()

# References and error bounds must round the same way on every processor.
add_compile_options(-ffp-contract=off -fno-math-errno)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(ASSAY_WERROR)
  add_compile_options(-Werror)
endif()

if(ASSAY_SANITIZE)
  # LibTorch's classes are compiled without the type information that the vptr check needs.
  add_compile_options(-fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  # Calls in place of inline checks, and no optimising of them, build several times faster.
  add_compile_options(-O0 --param=asan-instrumentation-with-call-threshold=0)
  set(ASSAY_REFERENCE_LEVEL -O1 ${vector_options})
  add_link_options(-fsanitize=address,undefined)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without these settings ccache never caches a file that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      "${CMAKE_COMMAND}" -E env CCACHE_SLOPPINESS=pch_defines,time_macros "${CCACHE}")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    add_compile_options(-fpch-preprocess)
  endif()
endif()
