// Turns calls into ring records. The caller must have the thread's state to itself, as a hook does.
#pragma once

#include "logformat/allocators/glibc_block_header.h"
#include "preload/core/thread.h"

extern "C" void* __curbrk;

namespace mprofiler::preload {

using logformat::Call;
using logformat::EventKind;
using logformat::Placement;

struct RareEvent {
  EventKind kind;
  Call call;
  uint64_t address, size, usable;
  uint32_t stack_slot;
  Placement placement;
  uint8_t alignment_log2;
};

void record_event(Thread& thread, const RareEvent& event);
void record_thread_name(Thread& thread);
// The stack of a call that frees. It has no Python frames: greenlet frees the copy of a stack that it has just put
// back, while the interpreter still points to the frames that lay there before.
uint32_t release_stack_slot(Thread& thread, const CallerFrame& caller);
void record_new_break(Thread& thread, const CallerFrame& caller, bool is_release);
// Returns AllocationSampler::extra_spacing.
uint8_t count_sampled_block(Thread& thread, uintptr_t address, size_t size);

uint32_t unwound_stack_slot(Thread& thread, const CallerFrame& caller);

// The slot of the stack of a hook's caller; 0 if no stacks are kept.
[[gnu::always_inline]] inline uint32_t stack_slot(Thread& thread, const CallerFrame& caller) {
  if (!thread.keeps_stacks) return 0;
  // Python's frames are placed by the native ones, so those must be unwound.
  if (process.complete_stack == nullptr) [[likely]] {
    if (const uint32_t slot = thread.stacks.shortcuts().slot_of(caller, thread.walker.memory())) [[likely]] {
      return slot;
    }
  }
  return unwound_stack_slot(thread, caller);
}

// A hook's caller, and the slot of its stack.
class CallerStack {
 public:
  [[gnu::always_inline]] CallerStack(Thread& thread, const CallerFrame& caller)
      : caller_(caller), slot_(stack_slot(thread, caller)) {}

  const CallerFrame& caller() const { return caller_; }
  uint32_t slot() const { return slot_; }

 private:
  const CallerFrame& caller_;
  uint32_t slot_;
};

// glibc moves the break without passing through a hook, but leaves the result in __curbrk.
[[gnu::always_inline]] inline void check_break(Thread& thread, const CallerFrame& caller, bool is_release = false) {
  const uintptr_t current = address_of(__atomic_load_n(&__curbrk, __ATOMIC_RELAXED));
  if (current != process.known_break.load(std::memory_order_relaxed)) [[unlikely]] {
    record_new_break(thread, caller, is_release);
  }
}

inline allocators::GlibcBlockHeader glibc_header_of(const void* block) {
  asm("" : "+r"(block));  // the compiler knows the block's bounds, and this reads outside them
  return allocators::GlibcBlockHeader(
      at_address<uint64_t>(allocators::GlibcBlockHeader::address_for(address_of(block))));
}

// The header of a new block, or what it would be had the program not overwritten it.
allocators::GlibcBlockHeader checked_glibc_header(Thread& thread, const void* block, size_t size);

// Records a block whose usable size, which is at least `size`, and placement are known.
[[gnu::always_inline]] inline void write_allocation(Thread& thread, const CallerStack& stack, Call call, void* block,
                                                    size_t size, size_t usable, Placement placement, size_t alignment) {
  check_break(thread, stack.caller());
  const uintptr_t address = thread.last_allocated = address_of(block);
  const uint8_t extra_spacing = process.sample_filter != nullptr ? count_sampled_block(thread, address, size) : 0;
  if (extra_spacing == 0 && alignment <= 1 && size <= UINT32_MAX && usable - size <= ring::kMaxSlack) [[likely]] {
    thread.ring.write_ordered(ring::Type::allocate, ring::pack_details(call, placement, usable - size), address,
                              size << 32 | stack.slot());
  } else {
    const auto alignment_log2 = static_cast<uint8_t>(alignment <= 1 ? 0 : 64 - __builtin_clzl(alignment - 1));
    record_event(thread, {.kind = extra_spacing != 0 ? EventKind::extra_allocate : EventKind::allocate,
                          .call = call,
                          .address = address,
                          .size = size,
                          .usable = usable,
                          .stack_slot = stack.slot(),
                          .placement = placement,
                          .alignment_log2 = extra_spacing != 0 ? extra_spacing : alignment_log2});
  }
}

// After the real call.
[[gnu::always_inline]] inline void record_allocation(Thread& thread, const CallerStack& stack, Call call, void* block,
                                                     size_t size, size_t alignment) {
  size_t usable = size;
  Placement placement = Placement::unknown;
  if (program.uses_glibc_malloc) [[likely]] {
    allocators::GlibcBlockHeader header = glibc_header_of(block);
    if (!header.is_usual_for(size)) [[unlikely]] {
      header = checked_glibc_header(thread, block, size);
    }
    usable = header.usable();
    placement = header.placement();
  } else if (program.real.usable_size != nullptr) {
    usable = program.real.usable_size(block);
    if (usable < size) usable = size;
  }

  write_allocation(thread, stack, call, block, size, usable, placement, alignment);
}

// Before the real call.
[[gnu::always_inline]] inline void record_release(Thread& thread, const CallerFrame& caller, Call call, void* block) {
  thread.last_released = address_of(block);
  if (process.sample_filter != nullptr) process.sample_filter->note_release(address_of(block));
  // Freeing a mapped block raises glibc's thresholds, and the report names the line. A pointer that is no block is
  // left for glibc to complain about.
  if (program.uses_glibc_malloc && call != Call::realloc &&
      allocators::GlibcBlockHeader::may_be_mapped(address_of(block)) && glibc_header_of(block).is_mapped())
      [[unlikely]] {
    record_event(thread, {.kind = EventKind::release,
                          .call = call,
                          .address = address_of(block),
                          .stack_slot = release_stack_slot(thread, caller)});
  } else {
    thread.ring.write_ordered(ring::Type::release, ring::pack_details(call, Placement::unknown, 0), address_of(block));
  }
}

}  // namespace mprofiler::preload
