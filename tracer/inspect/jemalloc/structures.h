// How jemalloc 5.3.0 lays out its structures on a 64-bit machine with pages of 4 KiB. These offsets are the same with
// and without statistics and profiling. What the quantum or the width of addresses changes is derived from the process.
//
//   static data                          base memory                              heap
//   arenas[] --------------------------> arena --> base --> block --> block
//   extent map's root <------------------'
//          '---------------------------> leaf ---> extent ----------------------> a slab, a large block or free pages
//   list of threads --> thread's data --> cache --> a stack for each size class --> freed blocks
#pragma once

#include <array>
#include <vector>

#include "logformat/support/page_size.h"
#include "tracer/inspect/interface/memory_cache.h"

namespace mprofiler::tracer::jemalloc {

constexpr uint64_t kPage = 4096, kCacheLine = 64;
constexpr uint64_t kMostArenas = 4095;
constexpr uint64_t kSmallestLarge = 4 * kPage;

// malloc_mutex_t
constexpr uint64_t kMutexSize = 112, kMutexFutex = 64;

// edata_t
struct Extent {
  enum class State : uint8_t { active, dirty, muzzy, retained };  // higher ones are those of a call under way

  uint64_t bits = 0;
  uint64_t address = 0;  // a large block starts at a random place in the first page
  uint64_t size_and_serial = 0;
  std::array<uint64_t, 5> links{};
  std::array<uint64_t, 8> free_slots{};

  uint32_t arena() const { return bits & 0xfff; }
  bool is_slab() const { return (bits >> 12 & 1) != 0; }
  bool is_from_huge_page_allocator() const { return (bits >> 14 & 1) != 0; }
  State state() const { return static_cast<State>(bits >> 17 & 7); }
  uint32_t size_class() const { return bits >> 20 & 0xff; }
  uint32_t free_count() const { return bits >> 28 & 0x3ff; }
  uint64_t start() const { return address / kPage * kPage; }
  uint64_t size() const { return size_and_serial / kPage * kPage; }
};

// bin_info_t
struct SlabShape {
  uint64_t slot_size = 0, slab_size = 0;
  uint32_t slots = 0, shards = 0;
  uint64_t bitmap_bits = 0, bitmap_words = 0;
};

// base_block_t, and base_t, which follows the header of its first block
struct BaseBlock {
  uint64_t size = 0, next = 0;
};
constexpr uint64_t kBaseInFirstBlock = 192, kBaseBlocks = 160;

// rtree_t
constexpr uint64_t kExtentMapRoot = 8 + kMutexSize;

// arena_t
namespace arena_field {
constexpr uint64_t kCaches = 10392, kLargeLock = 10536;
constexpr uint64_t kActivePages = 10656;
// The sets of dirty, muzzy and retained extents. Each starts with its lock.
constexpr std::array<uint64_t, 3> kFreeSets = {10728, 30168, 49608};
constexpr uint64_t kSetPages = 9752, kSetGuardedPages = 19408, kSetState = 19424;
constexpr uint64_t kGuardReserve = 69304;
constexpr uint64_t kDirtyDecay = 69440, kMuzzyDecay = 71224;
constexpr uint64_t kBins = 78952, kBinSize = 224;
constexpr uint64_t kBinUsedSlots = 136;  // always 0 in a build without statistics
}  // namespace arena_field

// The fields of arena_t just before its bins.
struct ArenaEnd {
  static constexpr uint64_t kOffset = 78912;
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
  std::vector<uint64_t> sizes;   // of each size class
  std::vector<SlabShape> slabs;  // of each small one
  ThreadLayout thread;
  uint64_t extent_map = 0;
  bool has_wide_addresses = false;
  // Without symbols, other variables cannot be told from these for sure. A reading checks what each leads to.
  std::vector<uint64_t> arena_tables, thread_lists;
};

}  // namespace mprofiler::tracer::jemalloc
