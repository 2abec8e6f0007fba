# Programs whose figures are easy to get wrong.
add_custom_target(figures)
foreach(name brief_buffer held_peak zero_and_fork old_kernel)
  add_executable(${name} ${name}.c)
  mprofiler_compile_options(${name} NO_SANITIZERS)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/preload)
  target_compile_options(${name} PRIVATE -O1 -g -fno-builtin)
  add_dependencies(figures ${name})
endforeach()
