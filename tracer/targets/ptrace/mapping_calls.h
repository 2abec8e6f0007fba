// Turns the system calls that change a traced image's mappings into events.
#pragma once

#include "tracer/targets/ptrace/traced_image.h"

namespace mprofiler::tracer {

// Whether the other two care about a system call.
bool affects_mappings(long system_call);
void before_mapping_call(TracedImage& image, Tracee tracee, const Registers& registers);
// Throws Error if a library that was loaded cannot be hooked.
void after_mapping_call(TracedImage& image, Tracee tracee, const Registers& registers);

}  // namespace mprofiler::tracer
