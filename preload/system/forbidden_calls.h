// Which of the shim's system calls the program's seccomp filters forbid.
//
// A filter belongs to the thread that installs it and to the threads and children which that one starts later. The
// shim does not see who starts a thread, so it applies each filter to all of them. Only the first thread, which
// inherits from no other, is kept apart.
#pragma once

#include <cstdint>

#include "logformat/ring/shim_calls.h"

namespace mprofiler::preload {

// For the first thread of a new program. `inherited` is what the thread that called exec was forbidden.
void start_with_forbidden_calls(ring::CallSet inherited);

// For the calling thread.
ring::CallSet forbidden_calls();
inline bool is_forbidden(unsigned call) { return (forbidden_calls() & ring::only_call(call)) != 0; }

// Forbids calls from now on. Make it before the filter is installed.
class Restriction {
 public:
  Restriction(ring::CallSet calls, bool reaches_all_threads);

  // The kernel has refused the filter. If another was added meanwhile, the calls stay forbidden.
  void undo() const;

 private:
  struct Change {
    uint64_t before = 0, after = 0;
  };
  Change first_thread_, other_threads_;
};

// Spans the time from finding a call allowed to making it. A thread that confines the others waits for these.
class CallUnderWay {
 public:
  CallUnderWay();
  CallUnderWay(const CallUnderWay&) = delete;
  ~CallUnderWay();

  // Waits for those that began before now, as long as `keeps_waiting()`.
  template <class Predicate>
  static void wait_for_all(const Predicate& keeps_waiting) {
    // Calls are counted in two groups, so that new ones cannot keep the count above zero for ever.
    for (int round = 0; round < 2; ++round) {
      for (const unsigned group = close_group(); has_calls(group) && keeps_waiting();) continue;
    }
  }

  // For a forked child, which has none of its parent's other threads.
  static void forget_all();

 private:
  static unsigned close_group();
  static bool has_calls(unsigned group);

  unsigned group_;
};

}  // namespace mprofiler::preload
