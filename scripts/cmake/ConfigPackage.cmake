# The CMake package. It finds everything relative to itself, and also works from the build tree.
include(CMakePackageConfigHelpers)
set(package_source ${PROJECT_SOURCE_DIR}/scripts/cmake/package)
set(package_dir lib/cmake/mprofiler)
set(package_build ${PROJECT_BINARY_DIR}/${package_dir})

set(package_include_dir include)
configure_file(${PROJECT_SOURCE_DIR}/preload/mprofiler.h ${PROJECT_BINARY_DIR}/include/mprofiler.h COPYONLY)
configure_file(${PROJECT_SOURCE_DIR}/tracer/sources/probes/mprofiler_probe.h ${PROJECT_BINARY_DIR}/include COPYONLY)
configure_file(${package_source}/mprofilerConfig.cmake.in ${package_build}/mprofilerConfig.cmake @ONLY)
configure_file(${package_source}/mprofilerAddCheck.cmake ${package_build}/mprofilerAddCheck.cmake COPYONLY)
configure_file(${package_source}/run-check ${package_build}/run-check COPYONLY)
write_basic_package_version_file(${package_build}/mprofilerConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

set(package_include_dir ${CMAKE_INSTALL_INCLUDEDIR})
configure_file(${package_source}/mprofilerConfig.cmake.in ${CMAKE_CURRENT_BINARY_DIR}/to_install/mprofilerConfig.cmake @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/to_install/mprofilerConfig.cmake ${package_build}/mprofilerConfigVersion.cmake
              ${package_source}/mprofilerAddCheck.cmake DESTINATION ${package_dir})
install(PROGRAMS ${package_source}/run-check DESTINATION ${package_dir})
