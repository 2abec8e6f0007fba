// Where the stacks of a process's threads lie, and who started those threads.
#pragma once

#include "analyzer/layout/heap_layout.h"
#include "analyzer/replay/service_memory.h"

namespace mprofiler::analyzer {

struct ThreadStack {
  enum class State : uint8_t {
    running,
    ended,      // it may have been joined, since the C library keeps a few stacks for reuse
    unjoined,   // it has ended, and more have than the C library would keep
    inherited,  // the thread was one of the process that this one was forked from
  };

  Range range;
  bool is_size_known = false;  // if not, other memory may lie in the lower part of the range
  StackId creator = StackId::none;
  State state = State::running;
};

// The layout must have a sample. A stack that the program supplied is its own memory again once the thread has ended.
std::vector<ThreadStack> find_thread_stacks(const HeapLayout& heap, const ProcessPages& pages);

}  // namespace mprofiler::analyzer
