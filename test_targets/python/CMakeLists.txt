add_library(own_library MODULE own_library.c)
target_compile_options(own_library PRIVATE -g)
set_target_properties(own_library PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
