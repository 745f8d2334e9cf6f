# Tests of assay itself. The suites are tests of the machine, and are listed by cmake/Conformance.cmake.

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(assay-unit-tests ${sources})
target_link_libraries(assay-unit-tests PRIVATE
  assay_supervisor ${ASSAY_WORKER_LIBRARIES} assay_operator_fixtures GTest::gmock GTest::gtest_main pugixml::pugixml)
target_precompile_headers(assay-unit-tests REUSE_FROM assay_pch)
add_test(NAME unit COMMAND assay-unit-tests)

# A worker whose cases fail, crash and hang on purpose.
assay_sources(sources misbehaving)
assay_torch_library(assay_misbehaving ${sources})
assay_worker(assay-misbehaving-worker assay_misbehaving)

# A worker that compares the operators of the fixture models with those of the operators suite.
# It also has the examples of the guide to writing a case.
set(guide "${PROJECT_SOURCE_DIR}/docs/writing-a-case.md")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${guide}")
file(READ "${guide}" text)
set(examples "")
while(text MATCHES "```cpp\n([^`]*)```(.*)")
  string(APPEND examples "${CMAKE_MATCH_1}")
  set(text "${CMAKE_MATCH_2}")
endwhile()
file(CONFIGURE OUTPUT guide.cpp CONTENT "@examples@" @ONLY)
assay_torch_library(assay_trace trace/trace.cpp "${CMAKE_CURRENT_BINARY_DIR}/guide.cpp")
set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/guide.cpp" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
assay_worker(assay-trace-worker assay_trace assay_operators assay_operator_fixtures)

# A worker with the health suite, whose backends read their sensors from the stand-ins below.
assay_torch_library(assay_sensors sensors/backends.cpp)
assay_worker(assay-sensors-worker assay_sensors assay_health)

# Stand-ins for the vendors' libraries.
add_custom_target(assay_standins)
function(assay_standin name source)
  add_library(${name} MODULE standins/${source})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/standins")
  add_dependencies(assay_standins ${name})
endfunction()
assay_standin(nvidia-ml nvml.cpp)
set_target_properties(nvidia-ml PROPERTIES SUFFIX .so.1)
assay_standin(hlml hlml.cpp)
assay_standin(amd_smi amd_smi.cpp)
assay_standin(other_release other_release.cpp)
assay_standin(standin_kernels kernels.cpp)
target_link_libraries(standin_kernels PRIVATE LibTorch::LibTorch)
assay_standin(standin_bridge bridge.cpp)
target_link_libraries(standin_bridge PRIVATE LibTorch::LibTorch)

assay_standin(kernel_timer kernel_timer.cpp)
target_link_libraries(kernel_timer PRIVATE LibTorch::LibTorch)
assay_standin(standin_gpus gpus.cpp)
target_link_libraries(standin_gpus PRIVATE LibTorch::LibTorch)
find_path(LEVEL_ZERO_HEADERS level_zero/ze_api.h)
if(LEVEL_ZERO_HEADERS)
  assay_standin(ze_loader level_zero.cpp)
  set_target_properties(ze_loader PROPERTIES SUFFIX .so.1)
  target_include_directories(ze_loader SYSTEM PRIVATE "${LEVEL_ZERO_HEADERS}")
endif()

add_subdirectory(headers)

# The rehearsal is written for CUDA 13, and for the way to wrap a kernel that came with 2.9.
if(TARGET LibTorch::CUDA AND cuda_major EQUAL 13 AND LibTorch_VERSION VERSION_GREATER_EQUAL 2.9)
  add_subdirectory(rehearsal)
endif()

# assay's side of the comparison with PyTorch and Lightning.
add_executable(assay-parity parity/parity.cpp)
target_link_libraries(assay-parity PRIVATE ${ASSAY_WORKER_LIBRARIES})
target_precompile_headers(assay-parity REUSE_FROM assay_pch)

add_custom_target(parity_programs)
add_dependencies(parity_programs programs assay-parity assay-misbehaving-worker assay_standins)

# pytest is looked up when ctest runs; `make test` puts it on the PATH.
file(GLOB scripts CONFIGURE_DEPENDS e2e/test_*.py)
foreach(script IN LISTS scripts)
  get_filename_component(name "${script}" NAME_WE)
  string(REPLACE "test_" "e2e." name "${name}")
  add_test(NAME ${name} COMMAND pytest -q -rs -p no:cacheprovider "${script}")
  # Some tests crash or run out of memory on purpose, and one preloads a library.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
    "ASSAY_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};ASAN_OPTIONS=allocator_may_return_null=1:handle_segv=0:verify_asan_link_order=0")
endforeach()
get_directory_property(own_tests TESTS)
set_tests_properties(${own_tests} PROPERTIES LABELS self TIMEOUT 3600)
set_property(TEST ${own_tests} APPEND PROPERTY ENVIRONMENT
  "LSAN_OPTIONS=print_suppressions=0:suppressions='${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp'")
# Their deadlines are short, so that their hangs are, or they hold simulated devices to their speed.
set_tests_properties(e2e.jobs e2e.bench_and_burn e2e.accept e2e.walkthroughs PROPERTIES RUN_SERIAL ON)

# The longest start first, so that none is left to run alone at the end.
set_tests_properties(e2e.selftest e2e.false_alarms e2e.failures PROPERTIES COST 100)

# The tests build the example against the installed package. This target is for lint alone.
file(GLOB sources "${PROJECT_SOURCE_DIR}/examples/plugin/*.cpp")
add_library(assay_example OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(assay_example PRIVATE "${PROJECT_SOURCE_DIR}/harness/include")
target_link_libraries(assay_example PRIVATE LibTorch::LibTorch)
