# Programs whose heap is read while they are recorded.
add_custom_target(reading_programs)

function(add_reading_program name source)
  add_executable(${name} ${source})
  mprofiler_configure(${name} NO_SANITIZERS)
  target_compile_options(${name} PRIVATE -O1 -g -fno-builtin)
  target_link_libraries(${name} PRIVATE ${ARGN} Threads::Threads)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  add_dependencies(reading_programs ${name})
endfunction()

add_reading_program(busy_service busy_service.c)
add_reading_program(static_busy_service busy_service.c -static)
add_reading_program(misleading_calls misleading_calls.c)
