# --- Without LibTorch. Another LibTorch recompiles none of it but built_for.cpp.
assay_sources(sources platform protocol workload)
set(management_libraries
  cuda/architectures.cpp cuda/nccl_log.cpp cuda/nvidia_inventory.cpp cuda/nvml.cpp
  cuda/nvml_counters.cpp cuda/nvml_telemetry.cpp hpu/gaudi_inventory.cpp hpu/hlml_telemetry.cpp
  rocm/amd_smi_telemetry.cpp rocm/amdgpu_details.cpp rocm/hip_devices.cpp xpu/level_zero_devices.cpp)
list(TRANSFORM management_libraries PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/torch/backends/")
add_library(assay_platform STATIC ${sources} ${management_libraries})
target_link_libraries(assay_platform PUBLIC assay_reports Threads::Threads
                                     PRIVATE ZLIB::ZLIB ${CMAKE_DL_LIBS})

configure_file(supervisor/process/built_for.cpp.in built_for.cpp @ONLY)
set_source_files_properties(built_for.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
assay_sources(sources supervisor/process supervisor/schedule supervisor/session supervisor/cluster)
add_library(assay_supervisor STATIC ${sources} built_for.cpp)
target_link_libraries(assay_supervisor PUBLIC assay_platform)

assay_sources(sources supervisor/commands)
add_executable(assay ${sources})
target_link_libraries(assay PRIVATE assay_supervisor CLI11::CLI11)
add_custom_command(TARGET assay POST_BUILD COMMAND sh -c [["$0" completion >"$1"]]
  $<TARGET_FILE:assay> "${PROJECT_BINARY_DIR}/assay.bash" VERBATIM)

# --- With LibTorch.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(assay_pch OBJECT "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
target_link_libraries(assay_pch PUBLIC assay_platform LibTorch::LibTorch GTest::gtest ${CMAKE_DL_LIBS})
target_include_directories(assay_pch SYSTEM PUBLIC torch/compat/stubs)
target_precompile_headers(assay_pch PRIVATE torch/compat/pch.h)

add_library(assay_optimized_pch OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
target_link_libraries(assay_optimized_pch PUBLIC assay_pch)
target_precompile_headers(assay_optimized_pch PRIVATE torch/compat/pch.h)
if(NOT CMAKE_BUILD_TYPE)
  target_compile_options(assay_optimized_pch PRIVATE ${ASSAY_REFERENCE_LEVEL})
endif()

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" *.py ../fixtures/*.py ../suites/*.py)
list(FILTER files EXCLUDE REGEX "^harness/(package|recorder)/")
set(modules "")
foreach(file IN LISTS files)
  file(READ "../${file}" text)
  string(APPEND modules "{\"${file}\", R\"python(${text})python\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "../${file}")
endforeach()
configure_file(torch/python/built_in_modules.cpp.in built_in_modules.cpp @ONLY)
set_source_files_properties(built_in_modules.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

assay_sources(sources torch)
list(REMOVE_ITEM sources ${management_libraries})
list(FILTER sources EXCLUDE REGEX "/cuda_(backend|absent)\\.cpp$")
assay_torch_library(assay_torch ${sources} built_in_modules.cpp)
if(TARGET LibTorch::CUDA)
  target_sources(assay_torch PRIVATE torch/backends/cuda/cuda_backend.cpp)
  target_link_libraries(assay_torch PRIVATE LibTorch::CUDA)
  # Never built. Without an entry in compile_commands.json, clang-tidy would guess the file's flags.
  add_library(assay_cuda_absent OBJECT EXCLUDE_FROM_ALL torch/backends/cuda/cuda_absent.cpp)
  target_link_libraries(assay_cuda_absent PRIVATE assay_torch)
else()
  target_sources(assay_torch PRIVATE torch/backends/cuda/cuda_absent.cpp)
endif()

assay_sources(sources oracle)
assay_torch_library(assay_oracle ${sources})
assay_optimize(assay_oracle)

assay_sources(sources worker selftest)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
assay_torch_library(assay_worker_core ${sources})
target_link_libraries(assay_worker_core PUBLIC benchmark::benchmark)

# --- What `assay record` loads into a user's process, beside the user's own libraries. It needs
# none but LibTorch, and shows none of its symbols.
assay_sources(sources recorder)
add_library(assay-recorder MODULE ${sources} workload/call.cpp workload/portable.cpp ../reports/base/json.cpp)
target_link_libraries(assay-recorder PRIVATE LibTorch::LibTorch fmt::fmt-header-only nlohmann_json::nlohmann_json)
target_include_directories(assay-recorder SYSTEM PRIVATE torch/compat/stubs)
set_target_properties(assay-recorder PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/assay/recorder" SKIP_BUILD_RPATH ON
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
configure_file(recorder/sitecustomize.py "${PROJECT_BINARY_DIR}/lib/assay/recorder/sitecustomize.py" COPYONLY)
