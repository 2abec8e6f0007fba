// The CPython that the program has loaded, if any. It is found by its exports, so the shim needs none of its headers.
#pragma once

#include "logformat/python/release.h"
#include "preload/core/thread.h"

namespace mprofiler::preload {

// A forked child keeps this.
struct PythonInterpreter {
  LoadedModule module;  // empty if there is none
  python::Release release;
  AddressRange extent, eval_loop;
  uintptr_t code_type = 0;
  void* (*thread_state)() = nullptr;
  int (*is_finalizing)() = nullptr;
  void (*free_code)(void*) = nullptr;
  // Whether pymalloc's calls are recorded is open until the first of them, or else until the first frame.
  std::atomic<bool> are_objects_settled = false;
};

extern PythonInterpreter interpreter;

// For each module that is announced to the tracer. It may not be relocated yet.
void look_for_python(LoadedModule module, Thread& thread);
// After a module was unloaded.
void forget_unloaded_python();

// A number for the code object that now lies at this address. One that takes its place later gets another.
uint64_t identity_of_code(uintptr_t code);
// Call it once the interpreter runs, and before identity_of_code.
void watch_code_objects();

// Has the tracer give a notice.
void report_python_obstacle(Thread& thread, python::Obstacle obstacle);

// A finalising interpreter unmaps the frames of its daemon threads, which may be inside malloc and reading them.
void wait_for_python_readers();

}  // namespace mprofiler::preload
