// The start and end of the process and its threads. Nothing is ever torn down: hooks keep working after destructors.
#pragma once

#include "preload/core/program.h"

namespace mprofiler::preload {

void start_shim_once();

// Hooks can run before the shim's constructor, so each makes sure of this.
inline void start_shim() {
  if (!program.is_known) start_shim_once();
}

// Before glibc 2.34, libpthread may arrive with a library that is loaded later. False while it has not.
bool find_thread_library();

// The work of the shim's constructor.
void begin_program();

// Once the program's own destructors for the calling thread have run.
void record_thread_end();

// Connects the process and gives the calling thread its ring, if that is still to be done.
void join_recording();

// Has the tracer take its last look at the process's memory.
void announce_exit();

}  // namespace mprofiler::preload
