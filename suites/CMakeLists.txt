file(READ defects/known-defects.json known_defects)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS defects/known-defects.json)
configure_file(defects/built_in_defects.cpp.in built_in_defects.cpp @ONLY)

assay_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/(operators|health)/[^/]*$")
assay_torch_library(assay_suites ${sources} built_in_defects.cpp)

assay_sources(sources operators)
assay_torch_library(assay_operators ${sources})
assay_optimize(assay_operators)

assay_sources(sources health)
assay_torch_library(assay_health ${sources})

assay_worker(assay-worker assay_suites assay_health assay_operators assay_operator_fixtures)
