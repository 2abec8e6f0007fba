#pragma once

#include "tracer/targets/ptrace/traced_image.h"

namespace mprofiler::tracer {

// The thread is stopped on its way into a system call. If a trampoline made that call, this records the call of the
// allocator or of mprofiler.h that it reports, and returns true.
bool record_hooked_call(TracedImage& image, Tracee tracee, const Registers& registers);

}  // namespace mprofiler::tracer
