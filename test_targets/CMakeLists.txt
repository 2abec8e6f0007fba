# The distribution's Python is the one that has its pytest package.
find_program(MPROFILER_PYTHON python3 HINTS /usr/bin REQUIRED)

# Builds each source of the current folder into a program of its own name, whose target is PREFIX_NAME. Without
# -fno-builtin the compiler removes allocations and writes. The weak mark needs a position-independent program.
function(mprofiler_add_probed_programs prefix)
  file(GLOB programs CONFIGURE_DEPENDS *.c *.cpp)
  add_custom_target(${prefix}_programs)
  foreach(source ${programs})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${prefix}_${name} ${source})
    target_compile_options(${prefix}_${name} PRIVATE -O1 -g -fno-builtin -fPIE -Wall -Wextra)
    target_link_options(${prefix}_${name} PRIVATE -pie)
    target_link_libraries(${prefix}_${name} PRIVATE Threads::Threads)
    set_target_properties(${prefix}_${name} PROPERTIES OUTPUT_NAME ${name} C_STANDARD 11)
    add_dependencies(${prefix}_programs ${prefix}_${name})
  endforeach()
endfunction()

# Each folder of programs has its own list, and builds into tests/<folder>.
file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM lists REPLACE "/.*" "" OUTPUT_VARIABLE folders)
if(MPROFILER_ONLY_TEST_PROGRAMS)
  set(folders advice attach behaviour confined figures fragmentation glibc_releases inspected_glibc known_answers
      readings workloads)
endif()
foreach(folder ${folders})
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/${folder})
  add_subdirectory(${folder})
endforeach()
# For other releases of glibc, and for another processor.
add_custom_target(portable_programs DEPENDS advice_eighth_cached advice_small_heaps attach_cxx_server attach_plugin
                  attach_server churn fragmentation_programs heap_addresses inspected_glibc_pie inspected_glibc_static
                  inspected_glibc_static-pie known_answers old_kernel reading_programs glibc_releases_programs
                  spawns_by_pidfd)
if(MPROFILER_ONLY_TEST_PROGRAMS)
  return()
endif()

set(environment MPROFILER_BUILD=${PROJECT_BINARY_DIR})
if(MPROFILER_SANITIZE)
  # A sanitizer's report must not pass for one of the programs' own exit statuses.
  list(APPEND environment ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tests/sanitized.txt)
endif()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tests tests/test_*.py)
foreach(suite ${suites})
  set(chosen ${suite})
  if(MPROFILER_SANITIZE)
    file(STRINGS tests/sanitized.txt chosen REGEX "^${suite}")
  endif()
  if(chosen)
    string(REGEX REPLACE "test_(.*)\\.py" "e2e.\\1" name ${suite})
    list(TRANSFORM chosen PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/tests/)
    add_test(NAME ${name} COMMAND ${MPROFILER_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${chosen})
    set_tests_properties(${name} PROPERTIES LABELS e2e TIMEOUT 1200 ENVIRONMENT "${environment}")
  endif()
endforeach()

# These take longest. ctest starts them first, so that no core is idle at the end while one of them still runs.
if(NOT MPROFILER_SANITIZE)
  set_tests_properties(e2e.attach e2e.known_answers e2e.report e2e.waits e2e.whatif_accuracy PROPERTIES COST 60)
  set_tests_properties(e2e.check e2e.faults e2e.ledger e2e.ptrace e2e.whatif PROPERTIES COST 30)
endif()
