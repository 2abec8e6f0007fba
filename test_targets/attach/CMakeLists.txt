# Programs to attach to, and programs that are static or have a malloc of their own.
add_custom_target(attach_programs)

function(configure_attach_program name)
  mprofiler_configure(${name} NO_SANITIZERS)
  target_compile_options(${name} PRIVATE -O2 -g)
  target_link_libraries(${name} PRIVATE ${ARGN} Threads::Threads)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  add_dependencies(attach_programs ${name})
endfunction()

function(add_attach_program name source)
  add_executable(${name} ${source})
  configure_attach_program(${name} ${ARGN})
endfunction()

add_library(attach_plugin MODULE plugin.cpp)
configure_attach_program(attach_plugin)
set_target_properties(attach_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

set(known ${PROJECT_SOURCE_DIR}/test_targets/known_answers)
add_attach_program(attach_server server.c)
add_attach_program(attach_cxx_server cxx_server.cpp)
add_attach_program(static_server server.c -static)
target_compile_definitions(static_server PRIVATE STATIC)
add_attach_program(static_runs_program runs_program.c -static)
add_attach_program(static_threads threads.c -static)
add_attach_program(wraps_malloc wraps_malloc.c)
add_attach_program(wraps_next_malloc "${known}/api_basic.c;next_malloc.c")

foreach(name api_aligned api_basic api_errno api_realloc die_abort exec_every_way exec_fork exec_in_place exec_spawn
        exec_vfork fork_threads map_direct proc_daemon proc_job_control proc_traces_child signal_altstack signal_ignored
        signal_in_hook stack_deep thread_cancelled thread_churn thread_cross_free thread_realloc_race)
  add_attach_program(static_${name} ${known}/${name}.c -static)
endforeach()
add_attach_program(static_pie ${known}/link_static.c -static-pie)
add_attach_program(static_stripped ${known}/link_static.c -static -s)

foreach(allocator jemalloc_pic tcmalloc_minimal)
  find_library(${allocator}_ARCHIVE lib${allocator}.a REQUIRED)
  add_attach_program(${allocator}_api_basic ${known}/api_basic.c ${${allocator}_ARCHIVE} stdc++ m)
  add_attach_program(${allocator}_cxx_server cxx_server.cpp ${${allocator}_ARCHIVE})
endforeach()
add_attach_program(jemalloc_map_direct ${known}/map_direct.c -Wl,-u,malloc ${jemalloc_pic_ARCHIVE} m)
add_attach_program(static_jemalloc_api_basic ${known}/api_basic.c ${jemalloc_pic_ARCHIVE} m -static)
add_attach_program(static_jemalloc_cxx_server cxx_server.cpp ${jemalloc_pic_ARCHIVE} -static)

set(churn ${PROJECT_SOURCE_DIR}/test_targets/workloads/churn.c)
add_attach_program(jemalloc_churn ${churn} ${jemalloc_pic_ARCHIVE} m)
add_attach_program(static_churn ${churn} -static)
add_attach_program(wrapped_churn "${churn};next_malloc.c")
