# How the parts of the project are built. A part is a top-level folder; its sub-folders hold its sources.

# Warnings, include path and sanitizers for a target of ours.
function(mprofiler_configure target)
  cmake_parse_arguments(arg "NO_SANITIZERS" "" "" ${ARGN})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  mprofiler_compile_options(${target} ${ARGN})
endfunction()

function(mprofiler_compile_options target)
  cmake_parse_arguments(arg "NO_SANITIZERS" "" "" ${ARGN})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
                         $<$<BOOL:${MPROFILER_WERROR}>:-Werror>)
  # GCC 12 reports overlaps and overflows inside std::string and std::vector that cannot happen.
  target_compile_options(${target} PRIVATE
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-stringop-overflow -Wno-maybe-uninitialized>)
  if(MPROFILER_SANITIZE AND NOT arg_NO_SANITIZERS)
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=address,undefined)
    if(MPROFILER_FUZZ)
      target_compile_options(${target} PRIVATE -O1 -gline-tables-only -fsanitize=fuzzer-no-link)
    endif()
  endif()
endfunction()

# A unity build compiles each sub-folder as one unit.
function(mprofiler_add_sources target)
  foreach(source ${ARGN})
    get_filename_component(folder ${source} DIRECTORY)
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()

# Saves a unity build a sixth of its time. The linter goes without, and so notices a folder's missing include.
function(mprofiler_precompile target)
  if(CMAKE_UNITY_BUILD)
    list(TRANSFORM ARGN REPLACE ".+" "<\\0>")
    target_precompile_headers(${target} PRIVATE ${ARGN})
  endif()
endfunction()

# Makes the static library `name` from */*.cpp, and `name`_tests from */*_test.cpp. Each *_fuzzer.cpp is a target
# of its own, and *_main.cpp is left out. A sub-folder that needs more (a library, a program, generated code) says so
# in its own folder.cmake. PRECOMPILE names the headers of libraries that most of the part includes.
function(mprofiler_add_part name)
  cmake_parse_arguments(arg "" "" PRECOMPILE ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cpp)
  set(tests ${sources})
  list(FILTER sources EXCLUDE REGEX "_(test|main|fuzzer)\\.cpp$")
  list(FILTER tests INCLUDE REGEX "_test\\.cpp$")

  add_library(${name} STATIC)
  mprofiler_add_sources(${name} ${sources})
  mprofiler_configure(${name})
  mprofiler_precompile(${name} ${arg_PRECOMPILE})

  if(BUILD_TESTING AND tests)
    add_executable(${name}_tests)
    mprofiler_add_sources(${name}_tests ${tests})
    mprofiler_configure(${name}_tests)
    if(arg_PRECOMPILE)
      mprofiler_precompile(${name}_tests ${arg_PRECOMPILE} gmock/gmock.h)
    endif()
    # Test code is large and runs briefly: optimising it costs more than it saves.
    target_compile_options(${name}_tests PRIVATE -O0)
    target_link_libraries(${name}_tests PRIVATE ${name} GTest::gmock GTest::gtest_main ${RAPIDCHECK_LIBRARY})
    set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME unit.${name} COMMAND ${name}_tests --gtest_brief=1)
    # Sanitized code is some twenty times slower, so each property gets fewer cases there.
    set_tests_properties(unit.${name} PROPERTIES LABELS unit TIMEOUT 900
                         ENVIRONMENT "RC_PARAMS=seed=1 max_success=$<IF:$<BOOL:${MPROFILER_SANITIZE}>,30,100>")
  endif()

  # Without libFuzzer they are only compiled, which keeps them from going stale.
  file(GLOB fuzzers CONFIGURE_DEPENDS */*_fuzzer.cpp)
  foreach(source ${fuzzers})
    get_filename_component(fuzzer ${source} NAME_WE)
    if(MPROFILER_FUZZ)
      add_executable(${fuzzer} ${source})
      target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
    elseif(BUILD_TESTING)
      add_library(${fuzzer} OBJECT ${source})
    else()
      continue()
    endif()
    mprofiler_configure(${fuzzer})
    target_link_libraries(${fuzzer} PRIVATE ${name})
  endforeach()

  file(GLOB extras CONFIGURE_DEPENDS */folder.cmake)
  foreach(extra ${extras})
    include(${extra})
  endforeach()
endfunction()

# Registers by file name. Each */NAME_<kind>.cpp of the current part defines `<type> NAME_<kind>()` in `namespace`;
# the generated `std::vector<type> all_<kind>s()` calls them all, in the order of their names.
function(mprofiler_add_registry target)
  cmake_parse_arguments(arg "" "KIND;TYPE;NAMESPACE;HEADER" "" ${ARGN})
  file(GLOB members CONFIGURE_DEPENDS */*_${arg_KIND}.cpp)
  list(TRANSFORM members REPLACE ".*/(.*)\\.cpp" "\\1")
  list(SORT members)
  set(declarations "")
  set(calls "")
  foreach(member ${members})
    string(APPEND declarations "${arg_TYPE} ${member}();\n")
    string(APPEND calls "${member}(), ")
  endforeach()
  set(registry ${CMAKE_CURRENT_BINARY_DIR}/all_${arg_KIND}s.cpp)
  file(CONFIGURE OUTPUT ${registry} CONTENT "#include \"${arg_HEADER}\"
namespace ${arg_NAMESPACE} {
${declarations}std::vector<${arg_TYPE}> all_${arg_KIND}s() { return {${calls}}; }
}
")
  target_sources(${target} PRIVATE ${registry})
endfunction()
