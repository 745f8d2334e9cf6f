# --- Without LibTorch: shared by both programs, then the supervisor.
file(GLOB sources CONFIGURE_DEPENDS data/*.cpp probe/*.cpp protocol/*.cpp)
add_library(assay_common STATIC ${sources}
  backends/cuda/architectures.cpp
  backends/cuda/nccl_log.cpp backends/cuda/nvidia_census.cpp backends/cuda/nvml.cpp
  backends/cuda/nvml_vitals.cpp backends/hpu/gaudi_census.cpp backends/hpu/hlml_vitals.cpp)
target_link_libraries(assay_common PUBLIC assay_harness_headers assay_reports Threads::Threads
                                   PRIVATE ZLIB::ZLIB ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS job/*.cpp runner/*.cpp)
add_library(assay_runner STATIC ${sources})
target_link_libraries(assay_runner PUBLIC assay_common)
target_compile_definitions(assay_runner PUBLIC
  ASSAY_VERSION="${PROJECT_VERSION}" ASSAY_TORCH_VERSION="${LibTorch_VERSION}"
  ASSAY_TORCH_ROOT="${LibTorch_ROOT_DIR}" ASSAY_TORCH_HAS_CUDA=$<TARGET_EXISTS:LibTorch::CUDA>)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(assay ${sources})
target_link_libraries(assay PRIVATE assay_runner CLI11::CLI11)
add_custom_command(TARGET assay POST_BUILD COMMAND sh -c [["$0" completion >"$1"]]
  $<TARGET_FILE:assay> "${PROJECT_BINARY_DIR}/assay.bash" VERBATIM)

# --- With LibTorch.
add_library(assay_pch STATIC compat/torch_info.cpp)
target_link_libraries(assay_pch PUBLIC assay_common LibTorch::LibTorch GTest::gtest ${CMAKE_DL_LIBS})
target_include_directories(assay_pch SYSTEM PUBLIC compat/stubs)
target_precompile_headers(assay_pch PRIVATE compat/pch.h)

file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(assay_optimized_pch OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
target_link_libraries(assay_optimized_pch PUBLIC assay_pch)
target_precompile_headers(assay_optimized_pch PRIVATE compat/pch.h)
if(NOT CMAKE_BUILD_TYPE)
  target_compile_options(assay_optimized_pch PRIVATE ${ASSAY_REFERENCE_LEVEL})
endif()

file(GLOB sources CONFIGURE_DEPENDS oracle/*.cpp worker/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
assay_torch_library(assay_worker_core ${sources})
assay_optimize(assay_worker_core)
target_link_libraries(assay_worker_core PUBLIC benchmark::benchmark)

file(GLOB sources CONFIGURE_DEPENDS training/*.cpp)
assay_torch_library(assay_training ${sources})

assay_torch_library(assay_backends
  backends/backend.cpp backends/communicator.cpp backends/kernels.cpp backends/math_settings.cpp
  backends/memory_ledger.cpp backends/native_group.cpp backends/relay.cpp backends/cpu/cpu_backend.cpp
  backends/hpu/hpu_backend.cpp backends/plugin/generic_backend.cpp backends/plugin/python.cpp
  backends/plugin/python_group.cpp backends/plugin/rocm_absent.cpp)
# Nearly all their time is c10d's headers.
set_target_properties(assay_backends PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
if(TARGET LibTorch::CUDA)
  target_sources(assay_backends PRIVATE backends/cuda/cuda_backend.cpp)
  target_link_libraries(assay_backends PRIVATE LibTorch::CUDA)
  # Never built. Without an entry in compile_commands.json, clang-tidy would guess the file's flags.
  add_library(assay_cuda_absent OBJECT EXCLUDE_FROM_ALL backends/cuda/cuda_absent.cpp)
  target_link_libraries(assay_cuda_absent PRIVATE assay_backends)
else()
  target_sources(assay_backends PRIVATE backends/cuda/cuda_absent.cpp)
endif()
