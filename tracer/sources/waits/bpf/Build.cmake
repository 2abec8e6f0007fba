# The exact source of --waits needs clang and libbpf. Without them, only the /proc source is built.
option(MPROFILER_BPF "Build the BPF source of --waits, if clang and libbpf are there" ON)
find_program(MPROFILER_BPF_CLANG NAMES clang clang-19 clang-18 clang-17 clang-16 clang-15 clang-14)
pkg_check_modules(bpf QUIET IMPORTED_TARGET libbpf>=0.5)

if(MPROFILER_BPF AND MPROFILER_BPF_CLANG AND bpf_FOUND AND processor STREQUAL x86_64)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/waits.bpf.o)
  file(GLOB headers CONFIGURE_DEPENDS sources/waits/bpf/*.h arch/*.h arch/common/*.h arch/x86_64/*.h)
  # For the BPF target, clang does not look into the host's folder of kernel headers by itself.
  set(includes ${bpf_INCLUDE_DIRS} ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
  list(TRANSFORM includes PREPEND -idirafter)
  add_custom_command(OUTPUT ${object}
                     COMMAND ${MPROFILER_BPF_CLANG} -target bpf -O2 -g -Wall -I. ${includes}
                             -fdebug-compilation-dir=. -c tracer/sources/waits/bpf/waits.bpf.c -o ${object}
                     DEPENDS sources/waits/bpf/waits.bpf.c ${headers} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
  set_source_files_properties(sources/waits/bpf_programs.cpp PROPERTIES OBJECT_DEPENDS ${object}
                              COMPILE_DEFINITIONS MPROFILER_BPF_OBJECT="${object}")
  target_link_libraries(tracer_sources_waits PRIVATE PkgConfig::bpf)
else()
  set_source_files_properties(sources/waits/bpf_programs.cpp sources/waits/bpf_watcher.cpp PROPERTIES HEADER_FILE_ONLY ON)
  set(reason "this mprofiler was built without clang and libbpf")
  if(processor STREQUAL aarch64)
    set(reason "the BPF programs have not been ported to AArch64")
  endif()
  target_compile_definitions(tracer_sources_waits PRIVATE MPROFILER_WITHOUT_BPF="${reason}")
  message(STATUS "--waits samples /proc and is not exact: ${reason}")
endif()
