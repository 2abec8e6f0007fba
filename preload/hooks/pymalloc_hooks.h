// Records the calls of pymalloc, the allocator of Python's small objects, through the interpreter's own table of
// allocators. Larger requests reach malloc, and are recorded there.
#pragma once

#include "preload/core/thread.h"

namespace mprofiler::preload {

// For when the interpreter maps memory. It does nothing unless that is the first arena of plain pymalloc. Any earlier,
// PYTHONMALLOC would remove the hooks again, and 3.12 would crash for want of its lock. So the very first object is
// missed.
void hook_pymalloc(Thread* thread, size_t mapped_bytes);

// For an interpreter that has been running.
void hook_pymalloc_after_attach();

}  // namespace mprofiler::preload
