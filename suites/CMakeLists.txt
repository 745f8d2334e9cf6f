file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
assay_torch_library(assay_suites ${sources})
# One file at a time, so that an edited suite rebuilds quickly.
set_target_properties(assay_suites PROPERTIES UNITY_BUILD OFF)
target_link_libraries(assay_suites PUBLIC assay_suites_headers assay_fixtures_headers)

assay_worker(assay-worker assay_suites)
