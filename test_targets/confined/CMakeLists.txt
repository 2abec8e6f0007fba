# Programs that restrict themselves, or that do something else which a preloaded library can easily break.
add_custom_target(confined)

function(add_confined_program name source)
  add_executable(${name} ${source})
  mprofiler_compile_options(${name} NO_SANITIZERS)
  target_include_directories(${name} PRIVATE ../known_answers)
  target_compile_options(${name} PRIVATE -O2 -g -fno-builtin)
  target_link_libraries(${name} PRIVATE Threads::Threads ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  add_dependencies(confined ${name})
endfunction()

function(add_confined_library name)
  add_library(${name} SHARED ${name}.c)
  mprofiler_compile_options(${name} NO_SANITIZERS)
endfunction()

add_confined_library(pidfd_spawn_stand_in)
add_confined_library(reexec_early)

add_confined_program(sandbox sandbox.c seccomp)
add_confined_program(sandbox_static sandbox.c seccomp -static)
target_compile_definitions(sandbox_static PRIVATE STATIC)
add_confined_program(reexec reexec.c reexec_early)
add_confined_program(lock_all lock_all.c)
add_confined_program(overflow overflow.c)
add_confined_program(overflow_static overflow.c -static)
add_confined_program(spawns_by_pidfd spawns_by_pidfd.c pidfd_spawn_stand_in)
