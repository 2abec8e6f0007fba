# Programs whose leaks and holders are known.
add_custom_target(reference_programs)

function(add_reference_program name source)
  add_executable(${name} ${source})
  mprofiler_configure(${name} NO_SANITIZERS)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/preload)
  target_compile_options(${name} PRIVATE -O1 -g -fno-builtin -Wno-unused-result)
  target_link_libraries(${name} PRIVATE ${ARGN} Threads::Threads)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  add_dependencies(reference_programs ${name})
endfunction()

add_reference_program(leak_server leak_server.cpp)
add_reference_program(given_graph given_graph.c)
add_reference_program(roots roots.cpp)
add_reference_program(stripped_roots roots.cpp -s)
add_reference_program(static_roots roots.cpp -static)
target_compile_options(static_roots PRIVATE -fno-rtti)
