# A program whose heap is inspected under tcmalloc and mimalloc: preloaded, and with tcmalloc linked in.
find_library(tcmalloc_minimal_ARCHIVE libtcmalloc_minimal.a REQUIRED)

add_library(slab_heaps_commands OBJECT commands.cpp)
add_executable(slab_heaps_preloaded $<TARGET_OBJECTS:slab_heaps_commands>)
add_executable(slab_heaps_linked $<TARGET_OBJECTS:slab_heaps_commands>)
add_executable(slab_heaps_stripped $<TARGET_OBJECTS:slab_heaps_commands>)
target_link_libraries(slab_heaps_linked PRIVATE ${tcmalloc_minimal_ARCHIVE})
target_link_libraries(slab_heaps_stripped PRIVATE ${tcmalloc_minimal_ARCHIVE} -s)

add_custom_target(slab_heaps)
foreach(name commands preloaded linked stripped)
  mprofiler_configure(slab_heaps_${name} NO_SANITIZERS)
  target_link_libraries(slab_heaps_${name} PRIVATE Threads::Threads)
  set_target_properties(slab_heaps_${name} PROPERTIES OUTPUT_NAME ${name} UNITY_BUILD OFF)
  add_dependencies(slab_heaps slab_heaps_${name})
endforeach()
