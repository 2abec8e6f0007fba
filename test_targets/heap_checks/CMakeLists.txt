# Memory checks as a user's project would add them, through the package in the build tree.
find_package(mprofiler ${PROJECT_VERSION} REQUIRED CONFIG PATHS ${PROJECT_BINARY_DIR} NO_DEFAULT_PATH
             NO_CMAKE_FIND_ROOT_PATH)

add_executable(heap_checks_phases phases.c)
target_compile_options(heap_checks_phases PRIVATE -O1 -g -fno-builtin -Wall -Wextra)
target_link_libraries(heap_checks_phases PRIVATE mprofiler::header)
set_target_properties(heap_checks_phases PROPERTIES OUTPUT_NAME phases)

mprofiler_add_check(NAME heap.phases COMMAND heap_checks_phases BUDGETS phases.budgets SUPPRESSIONS phases.supp)

# The baseline is also the fixture of format version 1: do not save it again.
mprofiler_add_check(NAME heap.pinned_pages COMMAND fragmentation_pinned_pages fixed BASELINE pinned_pages.v1.json
                    TOLERANCE rss_anon=8M waste=4M)
set_tests_properties(heap.pinned_pages PROPERTIES ENVIRONMENT MPROFILER_UPDATE_BASELINES=0)

# The analyzer's own memory must follow the live heap of a trace, not its events.
mprofiler_add_check(NAME heap.manalyze MAX peak=32M unfreed=1M
                    COMMAND manalyze summary ${CMAKE_CURRENT_BINARY_DIR}/mprofiler/heap.pinned_pages)
set_tests_properties(heap.pinned_pages PROPERTIES FIXTURES_SETUP heap_trace)
set_tests_properties(heap.manalyze PROPERTIES FIXTURES_REQUIRED heap_trace DISABLED ${MPROFILER_SANITIZE})
