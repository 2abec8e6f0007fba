// The structures of mimalloc 2.0.9, in a build that is neither secure nor for debugging.
#pragma once

#include <array>
#include <cstdint>

namespace mprofiler::tracer::mimalloc {

constexpr uint64_t kSliceBytes = 64 << 10, kSlicesPerSegment = 512;
constexpr uint64_t kSegmentBytes = kSliceBytes * kSlicesPerSegment;  // also the alignment of every segment

// Describes slices in a row: free ones, or a slab, which mimalloc calls a page.
struct Page {
  // A block of this size or more fills its page.
  static constexpr uint32_t kHugeSize = uint32_t{2} << 30;
  // Blocks of up to this size begin some way into their page.
  static constexpr uint64_t kLargestShifted = 1024, kShift = 384;
  // The low bits of `remote_frees` are a state. In this one, a thread is adding a block to the heap's list.
  static constexpr uint64_t kStateBits = 3, kIsBeingFreed = 1;

  uint32_t slices, offset_to_first;
  uint8_t state;
  uint16_t capacity;  // how many slots have been set up
  uint16_t reserved;  // how many fit
  std::array<uint8_t, 2> flags;
  uint64_t free_list;
  uint32_t used;        // the slots that are neither on the free list nor among the local frees
  uint32_t block_size;  // 0 for free slices
  uint64_t local_frees, remote_frees;
  uint64_t heap;  // 0 once its thread has ended
  std::array<uint64_t, 3> links;
};
static_assert(sizeof(Page) == 80);

// It is followed by a Page for each slice.
struct SegmentHeader {
  using SliceMask = std::array<uint64_t, kSlicesPerSegment / 64>;

  uint64_t place_in_reserve;  // 0 if it has its own mapping
  uint8_t is_pinned;
  uint64_t alignment;
  uint64_t aligned_offset;  // of a block with a very large alignment; else 0
  uint8_t allows_decommit;
  uint64_t decommit_time;
  SliceMask to_decommit, committed;
  std::array<uint64_t, 4> links_and_abandoned;
  uint64_t used_pages;
  uint64_t cookie;  // its address, xor the main heap's cookie
  uint64_t slices, header_slices;
  uint32_t is_huge;  // it then has one page with one block
  uint64_t page_entries;
  uint64_t thread;  // the word at its thread's register; 0 once that has ended, or the segment is free
};
static_assert(sizeof(SegmentHeader) == 264);

// Each thread has one, and the program can make more.
struct Heap {
  struct Queue {
    uint64_t first, last, block_size;
  };

  uint64_t thread_data;
  std::array<uint64_t, 129> direct_pages;
  std::array<Queue, 75> queues;
  uint64_t delayed_frees;  // by other threads, for each page the first since its owner last looked
  uint64_t thread;
  uint32_t reserve;
  uint64_t cookie;
  std::array<uint64_t, 19> keys_and_random;
  uint64_t page_count;
  std::array<uint64_t, 4> rest;
};
static_assert(sizeof(Heap) == 3064);

// A thread's data follows its first heap, and points back to it.
constexpr uint64_t kThreadDataBytes = 1536, kFirstHeapInThreadData = 16;

// All versions keep a table of these, in the order of their numbers. Before 2.0, the entries end with the name.
struct Option {
  int64_t value;
  uint32_t state, number;
  uint64_t name, older_name;
};

}  // namespace mprofiler::tracer::mimalloc
