file(READ defects/known-defects.json known_defects)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS defects/known-defects.json)
configure_file(defects/built_in_defects.cpp.in built_in_defects.cpp @ONLY)
file(READ priorities.txt priorities)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS priorities.txt)
configure_file(built_in_priorities.cpp.in built_in_priorities.cpp @ONLY)
set_source_files_properties(built_in_priorities.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

assay_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/(collectives|operators|health|workload)/[^/]*$")
assay_torch_library(assay_suites ${sources} built_in_defects.cpp built_in_priorities.cpp)

assay_sources(sources operators)
assay_torch_library(assay_operators ${sources})
assay_optimize(assay_operators)

assay_sources(sources collectives)
assay_torch_library(assay_collectives ${sources})
assay_optimize(assay_collectives)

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

assay_worker(assay-worker assay_suites assay_collectives assay_health assay_operators assay_workload assay_operator_fixtures)
