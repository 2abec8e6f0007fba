mprofiler_begin_part()

# arch/ comes first, because making a system call takes an instruction of the processor.
mprofiler_add_component(arch/${processor} LIBRARIES logformat_support_headers)
mprofiler_add_component(arch DEPENDS preload/arch/${processor})
mprofiler_add_component(system NO_SANITIZERS DEPENDS preload/arch logformat/ring)
mprofiler_add_component(elf NO_SANITIZERS DEPENDS preload/system)
mprofiler_add_component(unwind NO_SANITIZERS DEPENDS preload/elf)
mprofiler_add_component(core NO_SANITIZERS DEPENDS preload/elf preload/unwind)
mprofiler_add_component(runtimes NO_SANITIZERS DEPENDS preload/core)
mprofiler_add_component(hooks NO_SANITIZERS DEPENDS preload/runtimes)
mprofiler_add_component(attach NO_SANITIZERS DEPENDS preload/hooks)

# The hooks implement the public header, which belongs to no layer.
configure_file(mprofiler.h public/mprofiler.h COPYONLY)
target_include_directories(preload_hooks PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/public)

add_library(preload MODULE)
foreach(target preload_system preload_elf preload_unwind preload_core preload_runtimes preload_hooks preload_attach)
  # The shim is optimised in every build type, and needs nothing of the C++ runtime. Exceptions of the program pass
  # through its frames, which only takes unwind tables.
  target_compile_options(${target} PRIVATE -O2 -fno-exceptions -fno-rtti -fno-plt
                         -fasynchronous-unwind-tables -fno-stack-protector -fsized-deallocation
                         -fno-delete-null-pointer-checks -U_FORTIFY_SOURCE)
  # A wide load of two words that were just stored one by one stalls.
  target_compile_options(${target} PRIVATE -fno-tree-slp-vectorize)
  if(processor STREQUAL x86_64)
    # Intel's Skylake family decodes a jump anew each time if it crosses such a boundary: a tenth of the shim's cost
    # there.
    target_compile_options(${target} PRIVATE -mprfchw $<$<CXX_COMPILER_ID:GNU>:-Wa,-mbranches-within-32B-boundaries>)
  else()
    # The helpers for atomics are in libgcc. Detours jump into the shim, where no landing pad waits for them.
    target_compile_options(${target} PRIVATE -mno-outline-atomics -mbranch-protection=none)
  endif()
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  # Nothing in the shim refers to its hooks, so the linker would not take them from an archive.
  target_sources(preload PRIVATE $<TARGET_OBJECTS:${target}>)
endforeach()

set_target_properties(preload PROPERTIES OUTPUT_NAME mprofiler_preload LINKER_LANGUAGE CXX
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${MPROFILER_PRIVATE_DIR})
# Lazy binding would run the loader, with its large frames, inside hooks.
target_link_options(preload PRIVATE -nodefaultlibs -Wl,-z,now,-z,nodelete,-z,defs,-Bsymbolic-functions)
# The shim's constructor restores the environment, which the constructors of other libraries may read.
target_link_options(preload PRIVATE -Wl,-z,initfirst)
target_link_libraries(preload PRIVATE c)

install(TARGETS preload DESTINATION ${MPROFILER_PRIVATE_DIR})
install(FILES mprofiler.h TYPE INCLUDE)

# Not mprofiler_add_part_tests, which would link the hooks into the test program.
if(BUILD_TESTING AND NOT MPROFILER_SANITIZE)
  add_executable(preload_tests unwind/stack_walker_test.cpp)
  mprofiler_compile_options(preload_tests)
  target_compile_options(preload_tests PRIVATE -O2 -fomit-frame-pointer)
  target_link_libraries(preload_tests PRIVATE preload_unwind GTest::gtest_main)
  set_target_properties(preload_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME unit.preload COMMAND preload_tests --gtest_brief=1)
  set_tests_properties(unit.preload PROPERTIES LABELS unit TIMEOUT 300)
endif()
