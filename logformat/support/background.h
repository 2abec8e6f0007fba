#pragma once

#include <sched.h>
#include <unistd.h>

namespace mprofiler {

// For a thread whose work can wait: when it wakes, it no longer takes a core from the target. Unlike a lower priority,
// this leaves it its fair share of a busy machine.
inline void run_in_background() {
  const sched_param none{};
  if (sched_getscheduler(0) == SCHED_OTHER) sched_setscheduler(0, SCHED_BATCH, &none);
}

// For a thread that follows a recording: on a busy machine it gets a tenth as much as the recorder or the target. The
// threads that it starts do too.
inline void yield_to_recorder() {
  constexpr int kLowerPriority = 10;
  run_in_background();
  [[maybe_unused]] const int priority = nice(kLowerPriority);
}

}  // namespace mprofiler
