// One thread's room for stacks in which Python's frames lie among the native ones. Only runtimes/ uses it, so the
// threads of other programs never touch these pages.
#pragma once

#include <atomic>

#include "logformat/python/frames.h"
#include "logformat/ring/ring_records.h"

namespace mprofiler::preload {

// Starts as zeroed memory.
struct MixedStack {
  static constexpr uint32_t kMostPythonFrames = 2048, kKnownCodes = 2048;

  struct KnownCode {
    uint64_t identity;
    uint32_t number;
  };

  std::atomic<uint32_t> is_reading;  // the thread may be looking at the interpreter's memory
  bool is_in_release;                // see release_stack_slot
  // What the ring has been sent. It is forgotten once the ring or the generation of modules is another.
  const void* ring;
  uint32_t generation;
  uint32_t code_count;
  uint32_t sent_depth;
  KnownCode known_codes[kKnownCodes];
  uint64_t sent[ring::kMaxFrames + 1];  // outermost first

  python::RunningFrame python_frames[kMostPythonFrames];
  uint64_t merged[ring::kMaxFrames + 1];  // innermost first
};

}  // namespace mprofiler::preload
