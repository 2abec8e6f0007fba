// The shim's state for one thread. It is found by the thread's id, not through thread-local storage, which would make
// the loader's block for every new thread larger and so change the heap.
#pragma once

#include "logformat/allocators/allocation_sampler.h"
#include "preload/core/mixed_stack.h"
#include "preload/core/stack_table.h"

namespace mprofiler::preload {

// Starts as zeroed memory, and is reused once its thread is gone.
struct Thread {
  uint32_t tid;  // as in the thread descriptor
  uint32_t epoch;
  uintptr_t descriptor;
  ring::ProcessHeader* header;
  bool is_in_hook;
  bool hides_inner_calls;  // the hook has called an allocator whose code cannot be told from the program's
  bool keeps_stacks;
  uint32_t calls_until_clock;
  allocators::AllocationSampler sampler;
  uintptr_t last_allocated, last_released;  // by these, an outer hook sees that an inner one has taken its call
  RingWriter ring;

  uint32_t clock_stride;
  uint32_t slot;
  uintptr_t block_being_deleted;  // by an operator delete of the program's own
  uint64_t last_clock;
  uint64_t last_stamp;
  StackTable stacks;
  StackWalker walker;
  MixedStack mixed;
};

// The calling thread's state, if the cache has it.
[[gnu::always_inline]] inline Thread* cached_thread() {
  // Every hook waits for this chain of loads. With a constant offset it is one shorter.
  uint32_t tid = thread_descriptor_field(kUsualTidOffset);
  if (program.tid_offset != kUsualTidOffset) [[unlikely]] {
    tid = thread_descriptor_field(program.tid_offset);
  }
  Thread* thread = process.thread_by_tid[tid % kCachedThreads].load(std::memory_order_relaxed);
  return thread != nullptr && thread->tid == tid && thread->descriptor == thread_pointer() ? thread : nullptr;
}

// Finds or makes the calling thread's state for the recording `header`; null if that fails. A hook that
// interrupts another on the same thread, from a signal handler say, gets a state of its own at the next `depth`.
Thread* find_thread(ring::ProcessHeader& header, unsigned depth);

// Lets a new thread have this state as soon as the kernel has forgotten its thread.
void offer_for_reuse(const Thread& thread);

// The states that have been made so far. Null from the first unused slot on.
const Thread* thread_in_slot(uint32_t slot);
AddressRange thread_directory_mapping();

}  // namespace mprofiler::preload
