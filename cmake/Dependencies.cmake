# Finds LibTorch and the libraries, and settles what they disagree on.
include(Libraries)
find_package(LibTorch 2.8 REQUIRED)

# LibTorch's wheel carries the headers of another fmt release. A folder that holds only ours, and
# is searched first, keeps the whole program on one.
get_target_property(fmt_include fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
list(GET fmt_include 0 fmt_include)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/include")
file(CREATE_LINK "${fmt_include}/fmt" "${PROJECT_BINARY_DIR}/include/fmt" SYMBOLIC)
include_directories(BEFORE SYSTEM "${PROJECT_BINARY_DIR}/include")

# conda-forge's libraries need the newer libstdc++ that lies beside them.
get_filename_component(fmt_prefix "${fmt_include}" DIRECTORY)
foreach(prefix IN ITEMS "${fmt_prefix}" "${LibTorch_ROOT_DIR}")
  if(EXISTS "${prefix}/conda-meta")
    link_directories("${prefix}/lib")
    list(APPEND conda_prefixes "${prefix}")
  endif()
endforeach()
