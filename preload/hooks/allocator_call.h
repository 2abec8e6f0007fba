// Makes and records a call of any function that an allocators::EntryPoint describes. The standard functions have
// faster hooks of their own.
#pragma once

#include "logformat/ring/linked_function.h"
#include "preload/core/record.h"
#include "preload/hooks/hook_scope.h"

namespace mprofiler::preload {

using Word = uintptr_t;
// No entry point takes more than these, all in integer registers.
using Arguments = std::array<Word, 6>;

struct AllocatorCall {
  const allocators::EntryPoint& entry;
  const ring::AllocatorCode& code;
  const Arguments& arguments;
  const CallerFrame& caller;

  allocators::Request request() const {
    return entry.decode([this](size_t index) { return arguments[index]; });
  }
  // Passes the call on, unrecorded.
  Word make() const {
    return reinterpret_cast<Word (*)(Word, Word, Word, Word, Word, Word)>(code.real)(
        arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
  }
};

// 0 if the allocator cannot be asked.
inline size_t usable_size_of(Word block, const ring::AllocatorCode& code) {
  return code.usable_size != 0 ? reinterpret_cast<size_t (*)(Word)>(code.usable_size)(block) : 0;
}

[[gnu::always_inline]] inline void write_release(Thread& thread, Call call, Word block) {
  thread.last_released = block;
  thread.ring.write_ordered(ring::Type::release, ring::pack_details(call, Placement::unknown, 0), block);
}

// Passes the call on, and records it. No hook records what the allocator calls meanwhile, unless the call can throw.
Word make_recorded(const AllocatorCall& call);

// In place of Thread::last_allocated, from begin_throwing_call until a block is allocated. A call that throws leaves
// no trace of it, since the exception is such a block.
constexpr Word kBlockIsAwaited = 1;

// Whether memory that the thread maps now is the heap of an allocator whose code cannot be told from the program's.
inline bool is_in_allocator(const Thread& thread) {
  return thread.hides_inner_calls || thread.last_allocated == kBlockIsAwaited;
}

// For a call that can throw, and so runs outside any hook. One of the first two goes before the call, and the third
// records its block unless an inner hook has.
void forget_last_block();
[[gnu::always_inline]] inline void begin_throwing_call(const CallerFrame& caller) {
  Thread* thread = cached_thread();
  // An allocator often maps memory at the first call of a thread.
  if (thread == nullptr) thread = HookScope(caller).thread();
  if (thread != nullptr) thread->last_allocated = kBlockIsAwaited;
}
void record_unless_last(const AllocatorCall& call, Word block);

void record_release_of(const AllocatorCall& call, Word block);

}  // namespace mprofiler::preload
