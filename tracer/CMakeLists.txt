pkg_check_modules(dw REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(lzma REQUIRED IMPORTED_TARGET liblzma)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)

mprofiler_begin_part(LIBRARIES logformat_support absl::flat_hash_map absl::flat_hash_set Boost::boost
                     PRECOMPILE absl/container/flat_hash_map.h absl/container/flat_hash_set.h fmt/core.h
                                condition_variable deque filesystem functional map set thread)

mprofiler_add_component(os LIBRARIES PkgConfig::dw)
mprofiler_add_component(arch/x86_64 LIBRARIES ${ZYDIS_LIBRARY})
mprofiler_add_component(arch DEPENDS tracer/arch/x86_64)
mprofiler_add_component(symbols DEPENDS logformat/log tracer/os
                        LIBRARIES PkgConfig::lzma PkgConfig::zstd ZLIB::ZLIB ${IBERTY_LIBRARY} ${CMAKE_DL_LIBS} gcc_s)
mprofiler_add_component(unwind DEPENDS tracer/arch tracer/os)
mprofiler_add_component(tracee DEPENDS tracer/arch tracer/os)
mprofiler_add_component(recording DEPENDS tracer/symbols)

mprofiler_add_component(inspect/interface DEPENDS logformat/allocators logformat/log tracer/os)
set(allocators glibc jemalloc mimalloc tcmalloc)
list(TRANSFORM allocators PREPEND inspect/)
foreach(allocator ${allocators})
  mprofiler_add_component(${allocator} DEPENDS tracer/inspect/interface)
endforeach()
list(TRANSFORM allocators PREPEND tracer/)
mprofiler_add_component(inspect/references DEPENDS tracer/inspect/interface tracer/symbols tracer/unwind)
mprofiler_add_component(inspect DEPENDS tracer/inspect/references ${allocators})
mprofiler_add_component(inspect/process DEPENDS tracer/inspect tracer/tracee)

mprofiler_add_component(sources/residency DEPENDS logformat/log tracer/os)
mprofiler_add_component(sources DEPENDS tracer/recording tracer/sources/residency)
mprofiler_add_component(sources/heap DEPENDS tracer/inspect/process tracer/sources)
mprofiler_add_component(sources/service DEPENDS tracer/inspect/process tracer/sources)
mprofiler_add_component(sources/rings DEPENDS tracer/sources)
mprofiler_add_component(sources/perf DEPENDS tracer/sources tracer/unwind)
mprofiler_add_component(sources/probes DEPENDS tracer/sources/perf)
mprofiler_add_component(sources/waits/bpf)
mprofiler_add_component(sources/waits DEPENDS tracer/inspect tracer/sources/perf tracer/sources/waits/bpf)
include(sources/waits/bpf/Build.cmake)

mprofiler_add_component(targets DEPENDS tracer/sources/heap tracer/sources/rings tracer/sources/service)
mprofiler_add_component(targets/ptrace DEPENDS tracer/targets tracer/unwind)
mprofiler_add_component(targets/launch DEPENDS tracer/targets/ptrace)
mprofiler_add_component(targets/attach DEPENDS tracer/targets/ptrace)
mprofiler_add_component(targets/core DEPENDS tracer/inspect tracer/sources/residency LIBRARIES PkgConfig::zstd)

mprofiler_add_component(session DEPENDS tracer/targets)
mprofiler_add_component(app DEPENDS tracer/session tracer/sources/probes tracer/sources/waits tracer/targets/attach
                                    tracer/targets/core tracer/targets/launch)
mprofiler_add_part_tests()

add_executable(mprofiler app/mprofiler_main.cpp)
mprofiler_compile_options(mprofiler)
mprofiler_depend(mprofiler PRIVATE tracer/app)
add_dependencies(mprofiler preload)
install(TARGETS mprofiler)
install(FILES sources/probes/mprofiler_probe.h TYPE INCLUDE)
