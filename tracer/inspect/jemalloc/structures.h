// How jemalloc 5.3.0 lays out its structures on a 64-bit machine. These offsets are the same with and without
// statistics and profiling. What the quantum or the width of addresses changes is derived from the process.
//
//   static data                          base memory                              heap
//   arenas[] --------------------------> arena --> base --> block --> block
//   extent map's root <------------------'
//          '---------------------------> leaf ---> extent ----------------------> a slab, a large block or free pages
//   list of threads --> thread's data --> cache --> a stack for each size class --> freed blocks
#pragma once

#include <array>
#include <vector>

#include "tracer/inspect/interface/memory_cache.h"
#include "tracer/inspect/jemalloc/builds.h"

namespace mprofiler::tracer::jemalloc {

constexpr uint64_t kCacheLine = 64;
constexpr uint64_t kMostArenas = 4095;

// edata_t. That of a slab goes on with a bit for each slot, which is set while the slot is free.
struct Extent {
  static constexpr uint64_t kAlignment = 128;
  enum class State : uint8_t { active, dirty, muzzy, retained };  // higher ones are those of a call under way

  uint64_t bits = 0;
  uint64_t address = 0;  // a large block starts at a random place in the first page
  uint64_t size_and_serial = 0;
  std::array<uint64_t, 5> links{};

  uint32_t arena() const { return bits & 0xfff; }
  bool is_slab() const { return (bits >> 12 & 1) != 0; }
  bool is_from_huge_page_allocator() const { return (bits >> 14 & 1) != 0; }
  State state() const { return static_cast<State>(bits >> 17 & 7); }
  uint32_t size_class() const { return bits >> 20 & 0xff; }
  uint32_t free_count(const Build& build) const { return bits >> 28 & (2 * build.most_slots() - 1); }
  uint64_t start(const Build& build) const { return address & -build.page; }
  uint64_t size(const Build& build) const { return size_and_serial & -build.page; }
};

// The start of bin_info_t
struct SlabShape {
  uint64_t slot_size = 0, slab_size = 0;
  uint32_t slots = 0, shards = 0;
  uint64_t bitmap_bits = 0;
};

// base_block_t
struct BaseBlock {
  uint64_t size = 0, next = 0;
};

// The fields of arena_t just before its bins.
struct ArenaEnd {
  static constexpr uint64_t kBytes = 40;
  uint64_t extent_map = 0, pages_base = 0;
  uint32_t index = 0;
  uint64_t base = 0;
};

// ql_elm: a link of a ring. Both pointers lead to the start of a member.
struct RingLink {
  uint64_t next = 0, previous = 0;
};

// cache_bin_t: a stack that grows downwards. Only the low bits of its limits are stored.
struct CacheBin {
  uint64_t top = 0, requests = 0;
  uint16_t low_water = 0, full = 0, empty = 0;
};

// tsd_t and tcache_slow_t, which hold arrays with a byte for each small size class.
struct ThreadLayout {
  static constexpr uint64_t kHasCache = 0, kArena = 144;
  static constexpr uint8_t kLastListedState = 2;
  uint64_t link = 0, cache = 0, state = 0;    // in tsd_t
  uint64_t cache_stacks = 0, cache_bins = 0;  // in tcache_slow_t

  static ThreadLayout for_small_classes(uint64_t count) {
    const auto aligned = [](uint64_t offset) { return (offset + 7) / 8 * 8; };
    const uint64_t link = aligned(161 + count), cache = link + 56, stacks = aligned(52 + 3 * count);
    return {
        .link = link, .cache = cache, .state = cache + stacks + 400, .cache_stacks = stacks, .cache_bins = stacks + 8};
  }
};

// What stays the same for as long as one copy of jemalloc is in a process.
struct Roots {
  Build build;
  std::vector<uint64_t> sizes;   // of each size class
  std::vector<SlabShape> slabs;  // of each small one
  ThreadLayout thread;
  uint64_t extent_map = 0;
  bool has_wide_addresses = false;
  // Without symbols, other variables cannot be told from these for sure. A reading checks what each leads to.
  std::vector<uint64_t> arena_tables, thread_lists;
};

}  // namespace mprofiler::tracer::jemalloc
