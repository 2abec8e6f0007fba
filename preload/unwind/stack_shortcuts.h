// Recognises a stack that the thread has had before, without unwinding it.
//
// Unwinding is a chain of loads, each of which waits for the one before. But its result depends only on a few words of
// the stack: the return addresses, and some saved frame pointers. A stack's *outline* says where those lie. The outline
// is guessed from the innermost frame, and the words at those places are hashed all at once. If that hash is known, the
// words are those of a known stack, and unwinding would find it again. A wrong guess only gives an unknown hash.
#pragma once

#include "preload/unwind/stack_walker.h"

namespace mprofiler::preload {

// Starts as zeroed memory.
class StackShortcuts {
 public:
  // For when the slots that it was told mean something else.
  void forget_slots() { salt_ += 0xD1B54A32D192ED03ULL; }
  // It stays out of use for a thread's first calls, since most threads make too few to repay its pages.
  void start_thread();

  // The slot of the stack of `caller`, or 0 if it is not recognised.
  uint32_t slot_of(const CallerFrame& caller, const StackMemory& memory);

  // After a miss, when the walker has unwound the stack of `caller`. Returns its slot, which `find_slot` gives.
  template <class FindSlot>
  uint32_t learn(const CallerFrame& caller, const StackWalker& walker, const FindSlot& find_slot) {
    Outline* outline = is_sitting_out() ? nullptr : draw_outline(caller, walker);
    const uint32_t slot = find_slot();
    if (outline != nullptr) add(caller, *outline, slot);
    return slot;
  }

 private:
  // Larger tables recognise a few more stacks, but miss the processor's caches more often.
  static constexpr unsigned kOutlineBits = 10, kEarlierStackBits = 14;
  static constexpr unsigned kMostWords = 52, kWordsPerGroup = 4;

  // The high 43 bits of a hash, and a slot. One miss in 4 * 10^12 takes another stack for this one.
  struct KnownStack {
    static constexpr unsigned kSlotBits = 21;
    static_assert(ring::kMaxStackSlots < 1 << kSlotBits);

    bool has(uint64_t hash) const { return (bits ^ hash) >> kSlotBits == 0; }
    uint32_t slot() const { return bits % (1 << kSlotBits); }

    uint64_t bits;
  };

  // Places count words upwards from the CallerFrame.
  struct alignas(64) Outline {
    uint64_t hash;      // of the places
    KnownStack latest;  // most outlines fit only one stack
    uint32_t tag;
    uint16_t reach;  // the highest place
    uint16_t count;  // a multiple of kWordsPerGroup
    uint16_t places[kMostWords];
  };

  Outline& outline_for(uint64_t key) { return outlines_[key >> (64 - kOutlineBits)]; }
  KnownStack& earlier_with(uint64_t hash) { return earlier_[hash % (1 << kEarlierStackBits)]; }
  uint64_t hash_of(const CallerFrame& caller, const Outline& outline) const;
  bool is_sitting_out();
  // Null if the stack is unusual, or too deep.
  Outline* draw_outline(const CallerFrame& caller, const StackWalker& walker);
  void add(const CallerFrame& caller, Outline& outline, uint32_t slot);

  uint64_t salt_;
  uint32_t calls_to_sit_out_;
  uint32_t hits_, misses_;
  Outline outlines_[1 << kOutlineBits];
  KnownStack earlier_[1 << kEarlierStackBits];
};

}  // namespace mprofiler::preload
