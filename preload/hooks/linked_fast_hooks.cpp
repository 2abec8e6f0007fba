#include "preload/hooks/linked_fast_hooks.h"

#include "preload/hooks/intercept.h"

namespace mprofiler::preload {
namespace {

using ring::LinkedFunction;

[[gnu::always_inline]] inline Word pass_on(Word a, Word b, Word c, Word d, const LinkedFunction& function) {
  return reinterpret_cast<Word (*)(Word, Word, Word, Word)>(function.code.real)(a, b, c, d);
}

// No other hook records what the allocator calls meanwhile.
template <class Real>
[[gnu::always_inline]] inline Word call_hidden(Thread& thread, const Real& real) {
  thread.hides_inner_calls = true;
  const Word result = real();
  thread.hides_inner_calls = false;
  return result;
}

template <class Real>
[[gnu::always_inline]] inline Word allocate_linked(const LinkedFunction& function, size_t size, const Real& real) {
  if (Thread* known = cached_thread()) {
    if (known->hides_inner_calls) return real();
    // An outer hook must not give the block a second chance.
    if (skips_allocation(size)) return known->last_allocated = call_hidden(*known, real);
  }
  const CallerFrame& caller = MPROFILER_CALLER();
  const HookScope scope(caller);
  Thread* thread = scope.thread();
  if (thread == nullptr) return real();
  if (is_left_out_by_sampling(*thread, size)) return thread->last_allocated = call_hidden(*thread, real);

  const CallerStack stack(*thread, caller);
  const Word block = thread->last_allocated = call_hidden(*thread, real);
  if (block == 0) return block;
  const size_t usable = usable_size_of(block, function.code);
  write_allocation(*thread, stack, function.entry.call, reinterpret_cast<void*>(block), size,
                   usable > size ? usable : size, Placement::unknown, 0);
  return block;
}

}  // namespace

Word hook_linked_allocation(Word size, Word b, Word c, Word d, const LinkedFunction& function) {
  return allocate_linked(function, size, [&] { return pass_on(size, b, c, d, function); });
}

Word hook_linked_array_allocation(Word count, Word size, Word c, Word d, const LinkedFunction& function) {
  return allocate_linked(function, count * size, [&] { return pass_on(count, size, c, d, function); });
}

Word hook_linked_throwing_allocation(Word size, Word b, Word c, Word d, const LinkedFunction& function) {
  Thread* thread = cached_thread();
  if (thread != nullptr && thread->hides_inner_calls) return pass_on(size, b, c, d, function);
  begin_throwing_call(MPROFILER_CALLER());
  const Word block = pass_on(size, b, c, d, function);
  thread = cached_thread();
  if (thread != nullptr && thread->last_allocated == block) return block;
  return allocate_linked(function, size, [block] { return block; });
}

Word hook_linked_reallocation(Word block, Word size, Word c, Word d, const LinkedFunction& function) {
  const auto real = [&] { return pass_on(block, size, c, d, function); };
  if (Thread* known = cached_thread()) {
    if (known->hides_inner_calls) return real();
    if (skips_release(reinterpret_cast<void*>(block)) && skips_allocation(size)) {
      return known->last_allocated = call_hidden(*known, real);
    }
  }
  return make_recorded({function.entry, function.code, {block, size, c, d}, MPROFILER_CALLER()});
}

void hook_linked_release(Word block, Word b, Word c, Word d, const LinkedFunction& function) {
  const auto real = [&] { return pass_on(block, b, c, d, function); };
  void* const pointer = reinterpret_cast<void*>(block);
  if (Thread* known = cached_thread()) {
    if (known->hides_inner_calls) return static_cast<void>(real());
    if (skips_release(pointer)) return static_cast<void>(call_hidden(*known, real));
  }
  const HookScope scope(MPROFILER_CALLER(), pointer);
  Thread* thread = scope.thread();
  if (thread == nullptr) return static_cast<void>(real());
  if (block != 0 && may_be_recorded(pointer)) write_release(*thread, function.entry.call, block);
  call_hidden(*thread, real);
}

}  // namespace mprofiler::preload
