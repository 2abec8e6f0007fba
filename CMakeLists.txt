cmake_minimum_required(VERSION 3.22)
project(mprofiler VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Memory profiler that explains why RSS is far above live data")

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  message(FATAL_ERROR "mprofiler builds only for Linux on x86-64 and AArch64")
endif()
# The folders named after this hold all that depends on it.
set(processor ${CMAKE_SYSTEM_PROCESSOR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(BUILD_TESTING "Build the tests" ON)
option(CMAKE_UNITY_BUILD "Compile each folder as one unit, which takes a third of the time" ON)
option(MPROFILER_WERROR "Treat compiler warnings as errors" OFF)
option(MPROFILER_SANITIZE "Build everything but the shim with ASan and UBSan" OFF)
option(MPROFILER_FUZZ "With Clang and MPROFILER_SANITIZE: link the libFuzzer targets" OFF)
option(MPROFILER_ONLY_TEST_PROGRAMS "For scripts/test-glibcs, whose compiler has none of our libraries" OFF)

include(GNUInstallDirs)
include(scripts/cmake/Compile.cmake)
include(scripts/cmake/Components.cmake)

# The build tree has the installed tree's shape, so that programs find their files the same way in both.
set(MPROFILER_PRIVATE_DIR lib/mprofiler)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(Threads REQUIRED)
if(MPROFILER_ONLY_TEST_PROGRAMS)
  add_subdirectory(test_targets)
  return()
endif()
find_package(PkgConfig REQUIRED)
find_package(Boost 1.74 REQUIRED COMPONENTS program_options)
find_package(absl REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

if(BUILD_TESTING)
  enable_testing()
  find_package(GTest REQUIRED)
  find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
endif()

# A folder that generates a header makes this depend on it, so that the linter can do without a full build.
add_custom_target(generated_headers)

add_subdirectory(logformat)
add_subdirectory(preload)
add_subdirectory(tracer)
add_subdirectory(analyzer)
if(BUILD_TESTING)
  add_subdirectory(test_targets)
endif()

include(scripts/cmake/Packaging.cmake)
