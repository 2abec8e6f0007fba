#include "preload/hooks/hook_scope.h"

#include "preload/hooks/lifecycle.h"
#include "preload/hooks/module_tracking.h"
#include "preload/hooks/operator_table.h"

namespace mprofiler::preload {
namespace {

Thread* find_idle_thread(ring::ProcessHeader& header, uintptr_t return_address) {
  // Each signal handler that interrupts a hook takes one level, and keeps it if it leaves by longjmp.
  constexpr unsigned kMaxDepth = 8;
  for (unsigned depth = 0; depth < kMaxDepth; ++depth) {
    Thread* thread = find_thread(header, depth);
    if (thread == nullptr) break;
    if (!thread->is_in_hook) return thread;
    // The allocator serves one entry point through another; the outer hook records the call.
    if (thread->hides_inner_calls || program.allocator_code.contains(return_address) ||
        program.shim.contains(return_address)) {
      return nullptr;
    }
  }
  if (header.abandoned == 0) ++header.lost_events;
  return nullptr;
}

}  // namespace

[[gnu::noinline]] Thread* enter_slowly(uintptr_t return_address, const void* released) {
  start_shim();
  const bool is_from_loader = program.loader.contains(return_address);
  if (is_from_loader && released != nullptr) forget_operators_of(released);

  ring::ProcessHeader* header = connected_header();
  if (header == nullptr) return nullptr;
  Thread* thread = find_idle_thread(*header, return_address);
  if (thread == nullptr) return nullptr;
  thread->is_in_hook = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);

  if (is_from_loader || process.announced_modules == 0) update_modules(*thread);
  // Read before the generation, which is written before the epoch.
  thread->epoch = header->epoch.load();
  if (const uint32_t generation = process.module_generation; thread->walker.generation() != generation) {
    thread->walker.change_generation(generation);
    thread->stacks.clear();
  }
  check_clock(*thread);
  return thread;
}

// Reading the clock costs more than the rest of a release, so a burst of calls reads it less and less often. A pause
// that follows a burst is noticed when the tracer moves the epoch, about a millisecond into it.
[[gnu::noinline]] void check_clock(Thread& thread) {
  constexpr uint64_t kBurstNanoseconds = 20'000, kStampNanoseconds = 100'000;
  constexpr uint32_t kLongestStride = 128;
  const uint64_t now = monotonic_time();
  const uint64_t elapsed = now - thread.last_clock;
  if (elapsed >= kStampNanoseconds || thread.clock_stride == 0) {
    thread.clock_stride = 1;
  } else if (elapsed < kBurstNanoseconds && thread.clock_stride < kLongestStride) {
    thread.clock_stride *= 2;
  }
  thread.calls_until_clock = thread.clock_stride;
  thread.last_clock = now;
  if (now - thread.last_stamp >= kStampNanoseconds) thread.ring.write(ring::Type::time, {thread.last_stamp = now});
}

}  // namespace mprofiler::preload
