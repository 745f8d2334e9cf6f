# A tree that runs wherever it is copied, and its tarball. It holds every library but LibTorch and
# the system's own; the `assay` command finds the node's LibTorch.
include(CMakePackageConfigHelpers)

# Packing would otherwise build the tests first.
set(CMAKE_SKIP_INSTALL_ALL_DEPENDENCY ON)

# The programs find each other and their files by these relative places, so they are not options.
set(private_libraries lib/assay)
set(data share/assay)

set_target_properties(assay assay-worker PROPERTIES INSTALL_RPATH "$ORIGIN/../${private_libraries}")
install(TARGETS assay assay-worker DESTINATION bin)
install(TARGETS assay-recorder DESTINATION "${private_libraries}/recorder")
install(FILES harness/recorder/sitecustomize.py DESTINATION "${private_libraries}/recorder")
install(DIRECTORY examples/workloads DESTINATION "${private_libraries}" PATTERN __pycache__ EXCLUDE)

foreach(library IN ITEMS benchmark::benchmark fmt::fmt GTest::gtest pugixml pugixml::shared)
  if(TARGET ${library})
    get_target_property(type ${library} TYPE)
    if(type STREQUAL "SHARED_LIBRARY")
      install(IMPORTED_RUNTIME_ARTIFACTS ${library} DESTINATION "${private_libraries}")
    endif()
  endif()
endforeach()
# conda-forge's libraries need its newer C++ runtime.
foreach(prefix IN LISTS conda_prefixes)
  foreach(name IN ITEMS libstdc++.so.6 libgcc_s.so.1)
    file(REAL_PATH "${prefix}/lib/${name}" file)
    if(EXISTS "${file}")
      install(FILES "${file}" DESTINATION "${private_libraries}" RENAME ${name})
    endif()
  endforeach()
endforeach()

install(DIRECTORY harness/include/assay DESTINATION include)
install(DIRECTORY reports/model/schema examples/policies examples/templates DESTINATION "${data}" USE_SOURCE_PERMISSIONS)
install(FILES suites/defects/known-defects.json DESTINATION "${data}")
install(FILES CONTRIBUTING.md LICENSE NOTICE README.md DESTINATION share/doc/assay)
install(DIRECTORY docs DESTINATION share/doc/assay)

install(FILES "${PROJECT_BINARY_DIR}/assay.bash" DESTINATION share/bash-completion/completions RENAME assay)

set(ctest_program ../../../bin/assay)
set(ctest_out "\$ENV{PWD}/assay-report")
configure_file(cmake/CTestTestfile.cmake.in installed-ctest/CTestTestfile.cmake @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/installed-ctest/CTestTestfile.cmake" DESTINATION "${data}/ctest")

set(package share/cmake/assay)
set(headers include)
configure_package_config_file(cmake/assayConfig.cmake.in assayConfig.cmake
  INSTALL_DESTINATION "${package}" PATH_VARS headers)
write_basic_package_version_file(assayConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES "${PROJECT_BINARY_DIR}/assayConfig.cmake" "${PROJECT_BINARY_DIR}/assayConfigVersion.cmake"
        DESTINATION "${package}")

# The wheel's command compares this with the torch that it finds.
if(SKBUILD)
  file(WRITE "${PROJECT_BINARY_DIR}/VERSION" "${SKBUILD_PROJECT_VERSION_FULL}\n")
  install(FILES "${PROJECT_BINARY_DIR}/VERSION" DESTINATION .)
endif()

set(flavour cpu)
if(TARGET LibTorch::CUDA)
  set(flavour "cuda${cuda_release}")
endif()
set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME
    "assay-${PROJECT_VERSION}-libtorch${LibTorch_VERSION}-${flavour}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_STRIP_FILES ON)
include(CPack)
