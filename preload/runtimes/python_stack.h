// Adds the calling thread's Python frames to its native stack. The thread need not hold the GIL: its own frames cannot
// change while it is in a hook.
#pragma once

#include "preload/core/thread.h"

namespace mprofiler::preload {

// `native_hash` is that of the walker's current stack. Returns the hash by which the thread's StackTable knows the
// whole.
uint64_t add_python_frames(Thread& thread, uint64_t native_hash);

}  // namespace mprofiler::preload
