# A part is a top-level folder. Each folder in it is a component: a target that names the components it depends on.
#
# A component is not compiled against the source tree. It sees links to its own headers and to those of its
# dependencies, so any other include fails to compile. A dependency must be declared first, which rules out cycles.

# Starts the part of the current folder. Every component of it may use the LIBRARIES, and PRECOMPILE names the headers
# of theirs that most components include.
function(mprofiler_begin_part)
  cmake_parse_arguments(arg "" "" "LIBRARIES;PRECOMPILE" ${ARGN})
  get_filename_component(part ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  set(part ${part} PARENT_SCOPE)
  set(part_libraries ${arg_LIBRARIES} PARENT_SCOPE)
  set(part_precompiled ${arg_PRECOMPILE} PARENT_SCOPE)
  set(part_components "" PARENT_SCOPE)
  if(arg_PRECOMPILE)
    file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/precompiled.cpp CONTENT "")
    add_library(${part}_precompiled OBJECT ${CMAKE_CURRENT_BINARY_DIR}/precompiled.cpp)
    mprofiler_compile_options(${part}_precompiled)
    target_link_libraries(${part}_precompiled PRIVATE ${arg_LIBRARIES})
    mprofiler_precompile(${part}_precompiled ${arg_PRECOMPILE})
  endif()
endfunction()

# Lets `target` include the headers of the components named, such as logformat/log, and links it to them.
function(mprofiler_depend target scope)
  foreach(folder ${ARGN})
    string(MAKE_C_IDENTIFIER ${folder} dependency)
    if(NOT TARGET ${dependency})
      message(FATAL_ERROR "${target} depends on ${folder}, which is not declared before it")
    endif()
    target_link_libraries(${target} ${scope} ${dependency})
  endforeach()
endfunction()

# Makes the target PART_FOLDER, such as tracer_sources_perf, from the files directly in `folder`. Files that end in
# _test.cpp, _fuzzer.cpp or _main.cpp are left out. DEPENDS names components, and LIBRARIES other targets.
function(mprofiler_add_component folder)
  cmake_parse_arguments(arg "NO_SANITIZERS" "" "DEPENDS;LIBRARIES" ${ARGN})
  string(MAKE_C_IDENTIFIER ${part}/${folder} target)
  file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${folder}/*.h)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "_(test|fuzzer|main)\\.cpp$")

  set(links ${PROJECT_BINARY_DIR}/headers/${target})
  file(REMOVE_RECURSE ${links})
  file(MAKE_DIRECTORY ${links}/${part}/${folder})
  foreach(header ${headers})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${header} ${links}/${header} SYMBOLIC)
  endforeach()

  if(sources)
    set(scope PUBLIC)
    add_library(${target} STATIC)
    mprofiler_add_sources(${target} ${sources})
    if(arg_NO_SANITIZERS)
      mprofiler_compile_options(${target} NO_SANITIZERS)
    else()
      mprofiler_compile_options(${target})
    endif()
    if(part_precompiled AND CMAKE_UNITY_BUILD AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
      target_precompile_headers(${target} REUSE_FROM ${part}_precompiled)
    endif()
  else()
    set(scope INTERFACE)
    add_library(${target} INTERFACE)
  endif()
  target_include_directories(${target} ${scope} ${links})
  mprofiler_depend(${target} ${scope} ${arg_DEPENDS})
  target_link_libraries(${target} ${scope} ${part_libraries} ${arg_LIBRARIES})
  set(part_components ${part_components} ${target} PARENT_SCOPE)
endfunction()

# Makes PART_tests from every *_test.cpp of the part, and from each *_fuzzer.cpp a target of its own, which depends
# only on the component of its folder.
function(mprofiler_add_part_tests)
  file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
  set(others x86_64 aarch64)
  list(REMOVE_ITEM others ${processor})
  list(FILTER tests EXCLUDE REGEX "^arch/${others}/")
  if(BUILD_TESTING)
    set(target ${part}_tests)
    add_executable(${target})
    mprofiler_add_sources(${target} ${tests})
    mprofiler_compile_options(${target})
    if(part_precompiled)
      mprofiler_precompile(${target} ${part_precompiled} gmock/gmock.h)
    endif()
    # Test code is large and runs briefly: optimising it costs more than it saves.
    target_compile_options(${target} PRIVATE -O0)
    target_link_libraries(${target} PRIVATE ${part_components} GTest::gmock GTest::gtest_main ${RAPIDCHECK_LIBRARY})
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME unit.${part} COMMAND ${target} --gtest_brief=1)
    # Sanitized code is some twenty times slower, so each property gets fewer cases there.
    set_tests_properties(unit.${part} PROPERTIES LABELS unit TIMEOUT 900
                         ENVIRONMENT "RC_PARAMS=seed=1 max_success=$<IF:$<BOOL:${MPROFILER_SANITIZE}>,30,100>")
  endif()

  # Without libFuzzer they are only compiled, which keeps them from going stale.
  file(GLOB_RECURSE fuzzers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_fuzzer.cpp)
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
    mprofiler_compile_options(${fuzzer})
    get_filename_component(folder ${source} DIRECTORY)
    mprofiler_depend(${fuzzer} PRIVATE ${part}/${folder})
  endforeach()
endfunction()
