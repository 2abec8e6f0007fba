# One program, with jemalloc in each of the ways in which it is linked. None has symbols.
find_library(jemalloc_LIBRARY jemalloc REQUIRED)
find_library(jemalloc_pic_ARCHIVE libjemalloc_pic.a REQUIRED)

# As in a Rust program, glibc's malloc stays beside it.
set(renames "")
foreach(name aligned_alloc calloc free malloc malloc_usable_size memalign posix_memalign realloc valloc)
  list(APPEND renames --redefine-sym ${name}=_rjem_${name})
endforeach()
set(prefixed_archive ${CMAKE_CURRENT_BINARY_DIR}/libprefixed_jemalloc.a)
execute_process(COMMAND ${CMAKE_OBJCOPY} ${renames} ${jemalloc_pic_ARCHIVE} ${prefixed_archive} COMMAND_ERROR_IS_FATAL ANY)

add_library(inspected_jemalloc_code OBJECT known_heap.c)
target_compile_options(inspected_jemalloc_code PRIVATE -O1 -fPIE -Wall -Wextra)

add_custom_target(inspected_jemalloc)
function(add_known_heap name)
  add_executable(inspected_jemalloc_${name})
  target_link_libraries(inspected_jemalloc_${name} PRIVATE inspected_jemalloc_code ${ARGN} Threads::Threads m -s)
  set_target_properties(inspected_jemalloc_${name} PROPERTIES OUTPUT_NAME ${name})
  add_dependencies(inspected_jemalloc inspected_jemalloc_${name})
endfunction()

add_known_heap(shared ${jemalloc_LIBRARY})
add_known_heap(linked_in ${jemalloc_pic_ARCHIVE})
add_known_heap(static ${jemalloc_pic_ARCHIVE} -static)
add_known_heap(prefixed ${prefixed_archive})
