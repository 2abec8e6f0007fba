# How our targets are compiled. Components.cmake says how they are made from folders.

# Warnings, include path and sanitizers for a target of ours.
function(mprofiler_configure target)
  cmake_parse_arguments(arg "NO_SANITIZERS" "" "" ${ARGN})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  mprofiler_compile_options(${target} ${ARGN})
endfunction()

function(mprofiler_compile_options target)
  cmake_parse_arguments(arg "NO_SANITIZERS" "" "" ${ARGN})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
                         $<$<BOOL:${MPROFILER_WERROR}>:-Werror>)
  # GCC 12 reports overlaps and overflows inside std::string and std::vector that cannot happen.
  target_compile_options(${target} PRIVATE
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-stringop-overflow -Wno-maybe-uninitialized>)
  if(MPROFILER_SANITIZE AND NOT arg_NO_SANITIZERS)
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=address,undefined)
    if(MPROFILER_FUZZ)
      target_compile_options(${target} PRIVATE -O1 -gline-tables-only -fsanitize=fuzzer-no-link)
    endif()
  endif()
endfunction()

# A unity build compiles each sub-folder as one unit.
function(mprofiler_add_sources target)
  foreach(source ${ARGN})
    get_filename_component(folder ${source} DIRECTORY)
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()

# Saves a unity build a sixth of its time. The linter goes without, and so notices a folder's missing include.
function(mprofiler_precompile target)
  if(CMAKE_UNITY_BUILD)
    list(TRANSFORM ARGN REPLACE ".+" "<\\0>")
    target_precompile_headers(${target} PRIVATE ${ARGN})
  endif()
endfunction()
