# Defines LibTorch::CUDA. The headers that came with LibTorch go first: the layout of
# ProcessGroupNCCL depends on the nccl.h that it was built with.
set(ASSAY_CUDA_HEADERS "" CACHE PATH "A further folder that holds CUDA headers, at any depth")

get_filename_component(site_packages "${LibTorch_ROOT_DIR}" DIRECTORY)
set(conda_prefix_of_python "${site_packages}/../../..")
file(GLOB wheel_folders "${site_packages}/nvidia/*" "${ASSAY_CUDA_HEADERS}/nvidia/*")
file(GLOB conda_folders "${LibTorch_ROOT_DIR}/targets/*" "${conda_prefix_of_python}/targets/*")
set(folders ${wheel_folders} ${conda_folders} "${LibTorch_ROOT_DIR}")
if(EXISTS "${conda_prefix_of_python}/conda-meta")
  list(APPEND folders "${conda_prefix_of_python}")
endif()
find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  list(APPEND folders "${CUDAToolkit_TARGET_DIR}")
endif()

add_library(LibTorch::CUDA INTERFACE IMPORTED)
foreach(header IN ITEMS nccl.h cuda_runtime_api.h cublas_v2.h cusparse.h cusolverDn.h
                        crt/host_defines.h nv/target)
  unset(found)
  find_path(found "${header}" HINTS ${folders} PATH_SUFFIXES include include/cccl NO_CACHE)
  if(NOT found)
    message(FATAL_ERROR "This LibTorch has CUDA, but the CUDA header ${header} was not found. "
                        "Run `make build`, or install the CUDA Toolkit and NCCL's headers.")
  endif()
  target_include_directories(LibTorch::CUDA INTERFACE "${found}")
endforeach()

file(STRINGS "${build_options}" line REGEX "\"CUDA_VERSION\"")
string(REGEX MATCH "([0-9]+)\\.[0-9]+" cuda_release "${line}")
set(cuda_major "${CMAKE_MATCH_1}")
unset(cudart)
find_library(cudart NAMES "libcudart.so.${cuda_major}" HINTS ${folders} PATH_SUFFIXES lib lib64
             NO_CACHE)
if(NOT cudart)
  file(GLOB cudart "${lib}/libcudart-*.so*")  # Release archives rename their copy.
endif()
if(NOT cudart)
  message(FATAL_ERROR "This LibTorch needs libcudart.so.${cuda_major}, which was not found.")
endif()

target_compile_definitions(LibTorch::CUDA INTERFACE USE_C10D_NCCL)
target_link_libraries(LibTorch::CUDA INTERFACE
  "${lib}/libtorch_cuda.so" "${lib}/libc10_cuda.so" "${cudart}")

# Some kernels are compiled at run time, by an NVRTC that opens this library by name. In a wheel it
# is on no search path; Python's torch preloads it, and so must we.
unset(builtins)
find_library(builtins NAMES "libnvrtc-builtins.so.${cuda_release}" HINTS ${folders}
             PATH_SUFFIXES lib lib64 NO_CACHE)
if(builtins)
  target_link_libraries(LibTorch::CUDA INTERFACE
    -Wl,--push-state,--no-as-needed "${builtins}" -Wl,--pop-state)
endif()
