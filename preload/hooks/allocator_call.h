// Makes and records a call of any function that an allocators::EntryPoint describes. The standard functions have
// faster hooks of their own.
#pragma once

#include "logformat/ring/linked_function.h"
#include "preload/core/thread.h"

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

// Passes the call on, and records it. No hook records what the allocator calls meanwhile, unless the call can throw.
Word make_recorded(const AllocatorCall& call);

// For a call that can throw, and so has run outside any hook. The first goes before the call, and the second records
// its block unless an inner hook has.
void forget_last_block();
void record_unless_last(const AllocatorCall& call, Word block);

void record_release_of(const AllocatorCall& call, Word block);

}  // namespace mprofiler::preload
