# The program whose cores are tested and fuzzed.
add_executable(mixed_heap mixed_heap.c)
add_executable(static_mixed_heap mixed_heap.c)
target_link_options(static_mixed_heap PRIVATE -static-pie)
foreach(name mixed_heap static_mixed_heap)
  target_compile_options(${name} PRIVATE -O1 -fno-builtin -fPIE -Wall -Wextra)
  target_link_libraries(${name} PRIVATE Threads::Threads)
endforeach()
