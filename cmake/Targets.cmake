# The kinds of target that assay is made of. ci/layers.py checks which folder includes which.
include_directories("${PROJECT_SOURCE_DIR}")

# The sources in and below these folders.
function(assay_sources result)
  list(TRANSFORM ARGN APPEND "/*.cpp")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# An object library that uses LibTorch and shares the precompiled header. Objects, because
# cases and backends register themselves and an archive would drop them.
function(assay_torch_library name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PUBLIC assay_pch)
  target_precompile_headers(${name} REUSE_FROM assay_pch)
endfunction()

# For the references, which take most of a run's time. GCC crashes on a header that was precompiled
# at another level, so they have their own.
function(assay_optimize name)
  if(NOT CMAKE_BUILD_TYPE)
    target_compile_options(${name} PRIVATE ${ASSAY_REFERENCE_LEVEL})
    set_target_properties(${name} PROPERTIES PRECOMPILE_HEADERS_REUSE_FROM assay_optimized_pch)
    add_dependencies(${name} assay_optimized_pch)
  endif()
endfunction()

# What every program that runs cases is linked with.
set(ASSAY_WORKER_LIBRARIES assay_torch assay_oracle assay_worker_core assay_fixtures)

# A worker program with the cases of the given libraries.
function(assay_worker name)
  add_executable(${name} "${PROJECT_SOURCE_DIR}/harness/worker/server/main.cpp")
  target_link_libraries(${name} PRIVATE ${ASSAY_WORKER_LIBRARIES} ${ARGN})
  # Stack traces take their names from the dynamic symbol table.
  target_link_options(${name} PRIVATE -rdynamic)
endfunction()
