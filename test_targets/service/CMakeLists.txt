# Programs whose memory lies outside one heap, or is lost to rounding. Each file's header names its culprit, and with the
# argument "fixed" each runs without the fault.
mprofiler_add_probed_programs(service)

add_executable(service_static_stacks deep_stacks.c)
target_compile_options(service_static_stacks PRIVATE -O1 -g -fno-builtin)
target_link_options(service_static_stacks PRIVATE -static)
set_target_properties(service_static_stacks PROPERTIES OUTPUT_NAME static_stacks)
