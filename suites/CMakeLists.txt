file(READ defects/known-defects.json known_defects)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS defects/known-defects.json)
configure_file(defects/built_in_defects.cpp.in built_in_defects.cpp @ONLY)

assay_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/(operators|health|workload)/[^/]*$")
assay_torch_library(assay_suites ${sources} built_in_defects.cpp)

assay_sources(sources operators)
assay_torch_library(assay_operators ${sources})
assay_optimize(assay_operators)

assay_sources(sources health)
assay_torch_library(assay_health ${sources})

assay_sources(sources workload)
assay_torch_library(assay_workload ${sources})
assay_optimize(assay_workload)
file(GLOB workloads CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/examples/workloads/*.workload")
foreach(file IN LISTS workloads)
  get_filename_component(name "${file}" NAME)
  configure_file("${file}" "${PROJECT_BINARY_DIR}/lib/assay/workloads/${name}" COPYONLY)
endforeach()

assay_worker(assay-worker assay_suites assay_health assay_operators assay_workload assay_operator_fixtures)
