// The shim's side of logformat/ring/linked_function.h.
#pragma once

#include "preload/core/thread.h"

namespace mprofiler::preload {

// After modules have been announced: maps the space that the tracer asks for, and waits while it writes detours there.
void serve_detour_requests(Thread& thread);

}  // namespace mprofiler::preload
