# Heaps of glibc's whose blocks are known. The program is stripped, and is linked in three ways.
add_library(inspected_glibc_objects OBJECT known_heap.c)
target_compile_options(inspected_glibc_objects PRIVATE -O1 -fno-builtin -fPIE -Wall -Wextra)
foreach(linking pie static static-pie)
  add_executable(inspected_glibc_${linking} $<TARGET_OBJECTS:inspected_glibc_objects>)
  target_link_options(inspected_glibc_${linking} PRIVATE -${linking} -s)
  target_link_libraries(inspected_glibc_${linking} PRIVATE Threads::Threads)
  set_target_properties(inspected_glibc_${linking} PROPERTIES OUTPUT_NAME known_heap_${linking} LINKER_LANGUAGE C)
endforeach()
