// Gives each event of a thread its place among all of the process's, without a write that other threads see.
//
// The place is the processor's time stamp counter, which all cores share. Reading that takes longer than the rest of a
// release, so a thread that has had the process to itself for a while becomes its *sole writer*, and just counts on
// from its last stamp. Counting is slower than the clock, so it never overtakes it. Any other thread ends that
// privilege with its first event:
//
//     thread A   stamp stamp claim ... stamp +1 +1 +1 +1        stamp
//     thread B                                        stamp, revoke     stamp
#pragma once

#include "preload/core/connection.h"

namespace mprofiler::preload {

class EventOrder {
 public:
  // For a new thread, whose state lies in `slot` of the directory.
  void start(uint32_t slot);

  // The place of the thread's latest event.
  uint64_t value() const { return value_; }
  // How often the thread has written a word that the others read for their own order.
  uint64_t shared_writes() const { return shared_writes_; }

  // Moves on by one. False, and stamp() must follow, unless the thread is the sole writer.
  [[gnu::always_inline]] bool step() {
    std::atomic_thread_fence(std::memory_order_acquire);
    if (process.sole_writer.load(std::memory_order_relaxed) != privilege_ || --events_left_ == 0) return false;
    ++*count_;
    ++value_;
    return true;
  }
  void stamp(bool has_common_clock);

 private:
  uint64_t read_stamp(bool has_common_clock);
  void set_sole_writer(uintptr_t writer);

  uintptr_t privilege_;  // this object's address while it is the sole writer; otherwise no writer's, and not 0
  uint64_t* count_;      // in InheritedState::event_counts; null if it has none of its own
  uint64_t value_;
  uint32_t events_left_;  // until the next stamp of a sole writer, or else until its claim is made or takes effect
  uint32_t events_between_claims_;
  uint64_t shared_writes_;
  bool has_claimed_;
};

}  // namespace mprofiler::preload
