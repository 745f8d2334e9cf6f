# Stand-ins beneath LibTorch's CUDA build. docs/rehearsal.md describes them.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/rehearsal")

# It is preloaded into every process, so it links none of LibTorch.
add_library(rehearsal_cuda SHARED
  devices.cpp driver.cpp math_libraries.cpp nccl.cpp ordering.cpp peers.cpp runtime.cpp)
set_target_properties(rehearsal_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set(cuda_headers $<TARGET_PROPERTY:LibTorch::CUDA,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(rehearsal_cuda SYSTEM PUBLIC ${cuda_headers} "${LibTorch_ROOT_DIR}/include")
target_link_libraries(rehearsal_cuda PRIVATE fmt::fmt-header-only ${CMAKE_DL_LIBS})

add_library(rehearsal_kernels MODULE formulas.cpp host_operators.cpp kernels.cpp
  "${PROJECT_SOURCE_DIR}/harness/torch/dispatch/boxed_tensors.cpp"
  "${PROJECT_SOURCE_DIR}/harness/torch/training/batch_norm_steps.cpp")
set_target_properties(rehearsal_kernels PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(rehearsal_kernels PRIVATE
  rehearsal_cuda LibTorch::LibTorch)

add_custom_target(assay_rehearsal)
add_dependencies(assay_rehearsal rehearsal_kernels nvidia-ml)
