pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(ncurses REQUIRED ncursesw)
find_program(MPROFILER_ESBUILD esbuild REQUIRED)
find_path(MPROFILER_NODE_MODULES d3-array/package.json PATHS /usr/share/nodejs /usr/lib/nodejs REQUIRED NO_CMAKE_FIND_ROOT_PATH)

# Makes the library `symbol`, in which the C string of that name holds the file.
function(mprofiler_embed symbol file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
asm(R"(.pushsection .rodata
.globl @symbol@
@symbol@: .incbin "@file@"
.byte 0
.popsection)");
]])
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file} SKIP_UNITY_BUILD_INCLUSION ON)
  add_library(${symbol} STATIC ${source})
endfunction()

# The report's page is TypeScript. It includes nothing of the components below.
set(bundle ${CMAKE_CURRENT_BINARY_DIR}/page/page)
file(GLOB page_sources CONFIGURE_DEPENDS page/*.ts page/*/*.ts page/*/*.css)
add_custom_command(
  OUTPUT ${bundle}.js ${bundle}.css
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${MPROFILER_NODE_MODULES} ${MPROFILER_ESBUILD}
          ${CMAKE_CURRENT_SOURCE_DIR}/page/main.ts --bundle --minify --target=es2020 --log-level=warning
          --outfile=${bundle}.js
  DEPENDS ${page_sources}
  COMMENT "Bundling the report's page"
  VERBATIM)
mprofiler_embed(mprofiler_page_script ${bundle}.js)
mprofiler_embed(mprofiler_page_style ${bundle}.css)
add_dependencies(mprofiler_page_style mprofiler_page_script)  # or both would run the bundler at once
mprofiler_embed(mprofiler_flame_graph_script ${CMAKE_CURRENT_SOURCE_DIR}/render/flame_graph.js)

# The program that replays calls against a real allocator. It must make no allocations of its own, so it goes without
# our components, the C++ runtime and the sanitizers.
file(GLOB worker_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} whatif/worker/*.cpp)
add_executable(whatif_worker)
mprofiler_add_sources(whatif_worker ${worker_sources})
mprofiler_configure(whatif_worker NO_SANITIZERS)
target_compile_options(whatif_worker PRIVATE -O2 -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-builtin)
# AArch64's helpers for atomics are in libgcc.
target_compile_options(whatif_worker PRIVATE $<$<STREQUAL:${processor},aarch64>:-mno-outline-atomics>)
target_link_options(whatif_worker PRIVATE -nodefaultlibs -Wl,-z,now,--wrap=__libc_start_main)
# An older glibc has some of its functions in these two, which must come first.
target_link_libraries(whatif_worker PRIVATE -Wl,--no-as-needed -l:libpthread.so.0 -l:libdl.so.2 c)
set_target_properties(whatif_worker PROPERTIES POSITION_INDEPENDENT_CODE ON OUTPUT_NAME mprofiler-replay
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${MPROFILER_PRIVATE_DIR})
install(TARGETS whatif_worker DESTINATION ${MPROFILER_PRIVATE_DIR})

mprofiler_begin_part(
  LIBRARIES absl::btree absl::flat_hash_map absl::flat_hash_set absl::strings fmt::fmt nlohmann_json::nlohmann_json
            Threads::Threads
  PRECOMPILE absl/container/btree_map.h absl/container/flat_hash_map.h absl/container/flat_hash_set.h fmt/core.h
             nlohmann/json.hpp filesystem set thread)

mprofiler_add_component(trace DEPENDS logformat/log)
mprofiler_add_component(layout DEPENDS analyzer/trace LIBRARIES PkgConfig::zstd)

mprofiler_add_component(allocators/interface DEPENDS analyzer/layout)
set(allocators glibc jemalloc mimalloc pymalloc tcmalloc)
foreach(allocator ${allocators})
  mprofiler_add_component(allocators/${allocator} DEPENDS analyzer/allocators/interface)
endforeach()
mprofiler_add_component(allocators DEPENDS analyzer/allocators/interface)
# Only the list sees the single allocators, so nothing above it can come to depend on one.
list(TRANSFORM allocators PREPEND analyzer/allocators/)
mprofiler_depend(analyzer_allocators PRIVATE ${allocators})

mprofiler_add_component(replay DEPENDS analyzer/allocators)
# A wide load of values that were just stored one by one stalls the loop over the events.
target_compile_options(analyzer_replay PRIVATE -fno-tree-slp-vectorize)
mprofiler_add_component(testing DEPENDS analyzer/replay)

mprofiler_add_component(references DEPENDS analyzer/replay LIBRARIES Boost::boost)
mprofiler_add_component(analysis DEPENDS analyzer/references)
foreach(topic faults measurement timeline waits)
  mprofiler_add_component(analysis/${topic} DEPENDS analyzer/analysis)
endforeach()
mprofiler_add_component(whatif DEPENDS analyzer/analysis)
add_dependencies(analyzer_whatif whatif_worker)

mprofiler_add_component(render DEPENDS analyzer/analysis/measurement LIBRARIES mprofiler_flame_graph_script)
mprofiler_add_component(render/waits DEPENDS analyzer/render analyzer/analysis/waits)
mprofiler_add_component(render/report DEPENDS analyzer/render/waits analyzer/whatif
                        LIBRARIES mprofiler_page_script mprofiler_page_style ZLIB::ZLIB)

mprofiler_add_component(advice DEPENDS analyzer/render analyzer/whatif)

# No command depends on another. What they share is in commands/ itself.
mprofiler_add_component(commands DEPENDS analyzer/render analyzer/whatif)
foreach(command check diff events history leaks memprofiler sites snapshot)
  mprofiler_add_component(commands/${command} DEPENDS analyzer/commands)
endforeach()
mprofiler_add_component(commands/advise DEPENDS analyzer/commands analyzer/advice)
mprofiler_add_component(commands/export DEPENDS analyzer/commands analyzer/analysis/waits LIBRARIES ZLIB::ZLIB)
mprofiler_add_component(commands/faults DEPENDS analyzer/commands analyzer/analysis/faults)
mprofiler_add_component(commands/report DEPENDS analyzer/commands analyzer/render/report)
mprofiler_add_component(commands/serve DEPENDS analyzer/commands analyzer/render/report LIBRARIES PkgConfig::httplib)
mprofiler_add_component(commands/summary DEPENDS analyzer/commands analyzer/advice analyzer/render/report)
mprofiler_add_component(commands/timeline/overlay DEPENDS analyzer/commands analyzer/analysis/timeline
                        LIBRARIES absl::time)
mprofiler_add_component(commands/timeline DEPENDS analyzer/commands/timeline/overlay)
mprofiler_add_component(commands/top DEPENDS analyzer/commands)
# Without the package's feature macros, which would rule out the precompiled headers.
target_include_directories(analyzer_commands_top SYSTEM PRIVATE ${ncurses_INCLUDE_DIRS})
target_link_libraries(analyzer_commands_top PRIVATE ${ncurses_LINK_LIBRARIES})
mprofiler_add_component(commands/waits DEPENDS analyzer/commands analyzer/render/waits)
mprofiler_add_component(commands/whatif DEPENDS analyzer/commands analyzer/whatif)
foreach(target analyzer_render_report analyzer_commands_export)
  target_include_directories(${target} SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
endforeach()

set(commands advise check diff events export faults history leaks memprofiler report serve sites snapshot summary
             timeline top waits whatif)
list(TRANSFORM commands PREPEND analyzer/commands/)
mprofiler_add_component(app DEPENDS ${commands})

add_executable(manalyze app/manalyze_main.cpp)
mprofiler_compile_options(manalyze)
target_link_libraries(manalyze PRIVATE analyzer_app)
install(TARGETS manalyze DESTINATION bin)
include(${PROJECT_SOURCE_DIR}/scripts/cmake/ConfigPackage.cmake)

mprofiler_add_part_tests()
