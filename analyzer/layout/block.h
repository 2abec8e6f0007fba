#pragma once

#include <algorithm>

#include "analyzer/trace/basics.h"

namespace mprofiler::analyzer {

struct Range {
  uint64_t start = 0, end = 0;

  uint64_t size() const { return minus_or_zero(end, start); }
  bool empty() const { return end <= start; }
  bool contains(uint64_t address) const { return address >= start && address < end; }
  Range within(Range other) const { return {std::max(start, other.start), std::min(end, other.end)}; }
  Range touched_pages() const { return {page_floor(start), page_ceil(end)}; }
  Range whole_pages() const { return {page_ceil(start), page_floor(end)}; }
  bool operator==(const Range&) const = default;
};

constexpr Range kAllAddresses{0, uint64_t{1} << 58};

// A heap block, pool block or direct mapping. A heap remembers freed blocks until their space is used again, to
// tell who left a hole.
struct Block {
  enum class State : uint8_t { live, freed, cached };  // cached: freed, but held in a cache of the allocator

  uint64_t address = 0;
  uint64_t usable = 0;
  union {
    uint64_t time = 0;  // live: when it was allocated
    uint64_t freed_at;  // otherwise: the index of its release event
  };
  union {
    uint32_t slack = 0;  // live: usable minus requested
    float lifetime;      // otherwise: nanoseconds
  };
  StackId stack = StackId::none;  // once realloc has moved the block: of that call
  ThreadId thread{};              // that allocated it; of an ancestor, if it was inherited through fork
  Call call = Call::none;         // that allocated it; once it is freed, that released it
  Placement placement = Placement::unknown;
  State state = State::live;
  uint8_t alignment_log2 = 0;

  bool live() const { return state == State::live; }
  // The requested size of a live block.
  uint64_t size() const { return usable - slack; }
  uint64_t alignment() const { return uint64_t{1} << alignment_log2 % 64; }
  // Whether it asked for more alignment than malloc gives anyway.
  bool is_overaligned() const { return alignment_log2 > 4; }
  uint64_t end() const { return address + usable; }

  // As `=`, but member by member. That is quicker for a block that was just put together, since a processor cannot
  // load one wide word from several stores that are under way.
  [[gnu::always_inline]] void assign(const Block& other) {
    address = other.address, usable = other.usable, time = other.time, slack = other.slack;
    stack = other.stack, thread = other.thread, call = other.call, placement = other.placement;
    state = other.state, alignment_log2 = other.alignment_log2;
  }

  // The bytes that it takes, with its header: a size field in an arena, and two words in a mapping.
  [[gnu::always_inline]] Range extent() const {
    const uint64_t header = placement == Placement::unknown ? 0 : placement == Placement::mapped ? 16 : 8;
    return {minus_or_zero(address, header), end()};
  }
};
static_assert(sizeof(Block) == 40);

// The block that an allocate, object_allocate, pool_allocate or map event makes.
[[gnu::always_inline]] inline Block block_from(const Event& event) {
  Block block;
  block.address = event.address;
  block.usable = event.size;
  if (event.kind == EventKind::allocate || event.kind == EventKind::object_allocate) {
    block.slack = std::min<uint64_t>(event.usable - event.size, UINT32_MAX);
    block.usable += block.slack;
    block.placement = event.placement;
  }
  block.time = event.time;
  block.stack = event.stack;
  block.thread = event.thread;
  block.call = event.call;
  block.alignment_log2 = event.alignment_log2;
  return block;
}

}  // namespace mprofiler::analyzer
