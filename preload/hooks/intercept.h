// The shapes of an allocator call. Each is inlined into a hook, and `real` makes the program's own call.
// A release takes its place in the order before that call and an allocation after it, so no address is ever seen in
// use twice.
#pragma once

#include "preload/core/record.h"
#include "preload/hooks/hook_scope.h"

#define MPROFILER_EXPORT [[gnu::visibility("default")]]

namespace mprofiler::preload {

// When sampling, counts `size` towards the next sample; true if that is still ahead.
[[gnu::always_inline]] inline bool is_left_out_by_sampling(Thread& thread, size_t size) {
  return process.sample_filter != nullptr && thread.sampler.skips(size);
}

[[gnu::always_inline]] inline bool may_be_recorded(const void* block) {
  const ring::SampleFilter* filter = process.sample_filter;
  return filter == nullptr || filter->may_have(address_of(block));
}

// These two decide, before any other work, that sampling leaves a call out. The loader's calls never are,
// because they tell of new modules.
[[gnu::always_inline]] inline bool skips_allocation(size_t size) {
  if (process.sample_filter == nullptr) return false;
  Thread* thread = cached_thread();
  return thread != nullptr && !program.loader.contains(address_of(__builtin_return_address(0))) &&
         thread->sampler.skips(size);
}

[[gnu::always_inline]] inline bool skips_release(const void* block) {
  return !may_be_recorded(block) && !program.loader.contains(address_of(__builtin_return_address(0)));
}

template <class Real>
[[gnu::always_inline]] inline void* intercept_allocation(Call call, size_t size, size_t alignment, const Real& real) {
  const CallerFrame& caller = MPROFILER_CALLER();
  const HookScope scope(caller);
  Thread* thread = scope.thread();
  if (thread == nullptr || is_left_out_by_sampling(*thread, size)) return real();
  const CallerStack stack(*thread, caller);
  void* block = real();
  if (block != nullptr) record_allocation(*thread, stack, call, block, size, alignment);
  return block;
}

// For a call that can throw, and so runs outside any scope. It is recorded here unless an inner hook did that.
template <class Real>
[[gnu::always_inline]] inline void* intercept_throwing(Call call, size_t size, size_t alignment, const Real& real) {
  if (Thread* thread = cached_thread()) thread->last_allocated = 0;
  void* block = real();
  const Thread* thread = cached_thread();
  if (thread != nullptr && thread->last_allocated == address_of(block)) return block;
  return intercept_allocation(call, size, alignment, [block] { return block; });
}

template <class Real>
[[gnu::always_inline]] inline void intercept_release(Call call, void* block, const Real& real) {
  const CallerFrame& caller = MPROFILER_CALLER();
  // The allocator's first load often misses the cache. Started now, the miss overlaps with recording.
  __builtin_prefetch(static_cast<char*>(block) - sizeof(size_t), 1);
  const HookScope scope(caller, block);
  Thread* thread = scope.thread();
  if (thread != nullptr && block != nullptr) record_release(*thread, caller, call, block);
  real();
  if (thread != nullptr) check_break(*thread, caller, true);
}

template <class Real>
[[gnu::always_inline]] inline void* intercept_reallocation(void* old_block, size_t size, const Real& real) {
  const CallerFrame& caller = MPROFILER_CALLER();
  const HookScope scope(caller);
  Thread* thread = scope.thread();
  if (thread == nullptr) return real();

  // With size 0 the old block goes whatever the result. Otherwise the tracer waits for the next record to see.
  const bool is_released = old_block != nullptr && may_be_recorded(old_block);
  if (is_released) record_release(*thread, caller, size == 0 ? Call::free : Call::realloc, old_block);
  void* block = real();
  if (block != nullptr && !is_left_out_by_sampling(*thread, size)) {
    record_allocation(*thread, {*thread, caller}, Call::realloc, block, size, 0);
  } else if (is_released && size != 0) {
    if (block == nullptr && process.sample_filter != nullptr)
      process.sample_filter->take_back_release(address_of(old_block));
    thread->ring.write(block == nullptr ? ring::Type::call_failed : ring::Type::call_succeeded, {});
  } else {
    check_break(*thread, caller);
  }
  return block;
}

}  // namespace mprofiler::preload
