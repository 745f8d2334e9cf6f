# Finds LibTorch in any of its packagings: a release archive, a conda prefix or a Python wheel.
#
#   LIBTORCH_ROOT       input: the folder with include/ and lib/. Unset, Torch_DIR,
#                       CMAKE_PREFIX_PATH and the active Python's torch are tried.
#   LibTorch::LibTorch  the target
#   LibTorch::CUDA      only for a CUDA build: its CUDA libraries and headers
#
# LibTorch's own TorchConfig.cmake insists on nvcc for a CUDA build. assay compiles no device code,
# and GPU nodes often have only the wheel.
include(FindPackageHandleStandardArgs)
set(LIBTORCH_ROOT "" CACHE PATH "The LibTorch to check: the folder with include/ and lib/")

set(candidates "${LIBTORCH_ROOT}")
if(NOT LIBTORCH_ROOT)
  execute_process(COMMAND "${CMAKE_CURRENT_LIST_DIR}/../ci/python-torch.sh"
                  OUTPUT_VARIABLE python_torch OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(candidates "")
  if(Torch_DIR)
    list(APPEND candidates "${Torch_DIR}/../../..")
  endif()
  foreach(prefix IN LISTS CMAKE_PREFIX_PATH)
    list(APPEND candidates "${prefix}" "${prefix}/../..")  # torch.utils.cmake_prefix_path
  endforeach()
  list(APPEND candidates ${python_torch})
endif()

unset(LibTorch_ROOT_DIR)
foreach(candidate IN LISTS candidates)
  if(EXISTS "${candidate}/lib/libtorch_cpu.so" AND EXISTS "${candidate}/include/ATen/ATen.h")
    get_filename_component(LibTorch_ROOT_DIR "${candidate}" ABSOLUTE)
    break()
  endif()
endforeach()

if(LibTorch_ROOT_DIR)
  set(build_options "${LibTorch_ROOT_DIR}/include/caffe2/core/macros.h")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${build_options}")
  file(STRINGS "${build_options}" line REGEX "\"TORCH_VERSION\"")
  string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" LibTorch_VERSION "${line}")
endif()
find_package_handle_standard_args(LibTorch
  REQUIRED_VARS LibTorch_ROOT_DIR
  VERSION_VAR LibTorch_VERSION
  REASON_FAILURE_MESSAGE
  "Set LIBTORCH_ROOT to a folder with lib/libtorch_cpu.so and include/ATen, or run `make build`.")

set(lib "${LibTorch_ROOT_DIR}/lib")
add_library(LibTorch::LibTorch INTERFACE IMPORTED)
target_include_directories(LibTorch::LibTorch INTERFACE
  "${LibTorch_ROOT_DIR}/include" "${LibTorch_ROOT_DIR}/include/torch/csrc/api/include")
# Some classes have more members without NDEBUG, and released libraries are built with it.
target_compile_definitions(LibTorch::LibTorch INTERFACE NDEBUG USE_DISTRIBUTED USE_C10D_GLOO)
target_link_libraries(LibTorch::LibTorch INTERFACE "${lib}/libtorch_cpu.so" "${lib}/libc10.so")

set(LibTorch_HAS_CUDA false)
if(EXISTS "${lib}/libtorch_cuda.so")
  set(LibTorch_HAS_CUDA true)
  include(LibTorchCuda)
endif()
