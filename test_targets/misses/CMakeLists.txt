# Programs whose allocator calls do not go through the dynamic loader's malloc. They follow the rules of known_answers/.
add_custom_target(misses)

function(configure_miss target)
  mprofiler_configure(${target} NO_SANITIZERS)
  target_compile_options(${target} PRIVATE -O2 -g)
  target_link_libraries(${target} PRIVATE ${ARGN} Threads::Threads)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  add_dependencies(misses ${target})
endfunction()

# add_miss(NAME SOURCE [DEFINE macro...] [LINK item...] [LIBRARY])
function(add_miss name source)
  cmake_parse_arguments(arg "LIBRARY" "" "DEFINE;LINK" ${ARGN})
  if(arg_LIBRARY)
    add_library(misses_${name} MODULE ${source})
  else()
    add_executable(misses_${name} ${source})
  endif()
  configure_miss(misses_${name} ${arg_LINK})
  target_compile_definitions(misses_${name} PRIVATE ${arg_DEFINE})
  set_target_properties(misses_${name} PROPERTIES OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endfunction()

foreach(allocator jemalloc_pic tcmalloc_minimal)
  find_library(${allocator}_ARCHIVE lib${allocator}.a REQUIRED)
  add_miss(news_${allocator} news.cpp LINK ${${allocator}_ARCHIVE} -s)
endforeach()

# jemalloc as --with-jemalloc-prefix builds it, for Rust's usual crate and with a prefix that nobody uses.
foreach(prefix _rjem_ acme_)
  set(renames "")
  foreach(name aligned_alloc calloc dallocx free malloc malloc_usable_size mallocx memalign posix_memalign rallocx
          realloc sdallocx valloc xallocx)
    list(APPEND renames --redefine-sym ${name}=${prefix}${name})
  endforeach()
  set(${prefix}archive ${CMAKE_CURRENT_BINARY_DIR}/lib${prefix}jemalloc.a)
  execute_process(COMMAND ${CMAKE_OBJCOPY} ${renames} ${jemalloc_pic_ARCHIVE} ${${prefix}archive} COMMAND_ERROR_IS_FATAL ANY)
endforeach()
add_miss(prefixed prefixed_allocator.c DEFINE PREFIX=_rjem_ LINK ${_rjem_archive} m)
add_miss(prefixed_stripped prefixed_allocator.c DEFINE PREFIX=_rjem_ LINK ${_rjem_archive} m -s)
add_miss(prefixed_static prefixed_allocator.c DEFINE PREFIX=_rjem_ LINK ${_rjem_archive} m -static)
add_miss(prefixed_oddly prefixed_allocator.c DEFINE PREFIX=acme_ LINK ${acme_archive} m)
add_miss(prefixed_library prefixed_allocator.c LIBRARY DEFINE PREFIX=_rjem_ LINK ${_rjem_archive} m)
add_miss(news_prefixed news.cpp LINK ${_rjem_archive})
add_miss(runs_library runs_library.c)

add_miss(own_new own_new.cpp)
add_miss(own_new_stripped own_new.cpp LINK -s)
add_miss(own_new_static own_new.cpp LINK -static)
add_miss(own_new_inlined own_new.cpp DEFINE INLINED)
# A replacement operator may not be declared inline, and GCC then doubts always_inline.
target_compile_options(misses_own_new_inlined PRIVATE -Wno-attributes)
add_miss(own_new_over_malloc own_new.cpp DEFINE OVER_MALLOC)

add_miss(mimalloc_calls mimalloc_calls.c LINK mimalloc)
add_miss(mimalloc_beside_glibc mimalloc_calls.c LINK -Wl,--no-as-needed c mimalloc)

add_miss(unexplained unexplained.c)
