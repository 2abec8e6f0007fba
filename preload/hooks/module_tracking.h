// Keeps the tracer's picture of the loaded modules exact, without wrapping dlopen.
//
// The loader allocates after it has mapped a module and before any of its code runs, and frees its link_map after it
// has unmapped it and before it can map another. So it is enough to look at its list whenever it calls a hook.
#pragma once

#include "preload/core/thread.h"

namespace mprofiler::preload {

// Returns once the tracer holds every new module's file open. After an unload, it starts a new generation.
void update_modules(Thread& thread);

}  // namespace mprofiler::preload
