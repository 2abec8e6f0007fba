# Programs whose memory lies outside one heap, or is lost to rounding. Each file's header names its culprit, and with the
# argument "fixed" each runs without the fault. They are built like those of fragmentation/.
file(GLOB programs CONFIGURE_DEPENDS *.c *.cpp)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(service_${name} ${source})
  target_compile_options(service_${name} PRIVATE -O1 -g -fno-builtin -fPIE -Wall -Wextra)
  target_link_options(service_${name} PRIVATE -pie)
  target_link_libraries(service_${name} PRIVATE Threads::Threads)
  set_target_properties(service_${name} PROPERTIES OUTPUT_NAME ${name} C_STANDARD 11)
endforeach()

add_executable(service_static_stacks deep_stacks.c)
target_compile_options(service_static_stacks PRIVATE -O1 -g -fno-builtin)
target_link_options(service_static_stacks PRIVATE -static)
set_target_properties(service_static_stacks PROPERTIES OUTPUT_NAME static_stacks)
