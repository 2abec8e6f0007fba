// The way into and out of every hook. The usual path takes no lock, makes no system call and allocates nothing.
#pragma once

#include "preload/core/thread.h"

namespace mprofiler::preload {

// Everything unusual: the first call of a process or thread, a call by the loader, a hook within a hook, a new epoch.
// `released` is the block that the call frees, if any. Null if the call is not to be recorded.
Thread* enter_slowly(uintptr_t return_address, const void* released);

// Reads the clock, and decides after how many calls to do so again.
void check_clock(Thread& thread);

// While it lives, the thread's state is this hook's alone. It must not span a call that can throw.
class HookScope {
 public:
  [[gnu::always_inline]] explicit HookScope(const CallerFrame& caller, const void* released = nullptr)
      : thread_(cached_thread()) {
    if (thread_ == nullptr || thread_->is_in_hook || program.loader.contains(caller.return_address) ||
        thread_->epoch != thread_->header->epoch.load(std::memory_order_relaxed)) [[unlikely]] {
      thread_ = enter_slowly(caller.return_address, released);
      return;
    }
    thread_->is_in_hook = true;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (--thread_->calls_until_clock == 0) [[unlikely]] {
      check_clock(*thread_);
    }
  }

  HookScope(const HookScope&) = delete;

  [[gnu::always_inline]] ~HookScope() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (thread_ != nullptr) thread_->is_in_hook = false;
  }

  // Null if the call is only to be passed on.
  Thread* thread() const { return thread_; }

 private:
  Thread* thread_;
};

}  // namespace mprofiler::preload
