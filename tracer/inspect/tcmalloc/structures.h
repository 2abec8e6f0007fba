// The structures of gperftools' tcmalloc, as it is built by default for 64-bit Linux.
#pragma once

#include <array>
#include <cstdint>

namespace mprofiler::tracer::gperftools {

constexpr uint64_t kPageBytes = 8 << 10;
constexpr uint64_t kMostClasses = 128, kLargestClass = 256 << 10;
// The page map has two levels. Its leaves hold, for each page, the address of a Span.
constexpr uint64_t kRootEntries = 1 << 17, kLeafEntries = 1 << 18;
constexpr uint64_t kPageCacheBytes = 512 << 10;  // lies before the root
constexpr uint64_t kMetadataChunk = 8 << 20;

// Where the versions differ.
struct Layout {
  uint64_t class_count_index;  // in the words after SizeMap::pages
  uint64_t cache_links_index;  // in ThreadCache::rest, of the link to the next; the one back follows it
  bool cache_names_thread;     // in the first of ThreadCache::rest
  bool lock_is_in_page_heap;   // in the word before the page cache
};
constexpr Layout kOlderLayout{
    .class_count_index = 0, .cache_links_index = 2, .cache_names_thread = true, .lock_is_in_page_heap = false};
constexpr Layout kNewerLayout{
    .class_count_index = 1, .cache_links_index = 0, .cache_names_thread = false, .lock_is_in_page_heap = true};

// Pages in a row: a slab of one size class, one large block, or free.
struct Span {
  enum class Place : uint8_t { in_use = 0, free = 1, returned = 2 };

  uint64_t first_page, pages;
  uint64_t next, previous;
  uint64_t free_list;
  uint16_t slots_taken;  // by the program, and by all caches
  uint8_t size_class;    // 0 unless it is a slab
  uint8_t flags;

  Place place() const { return static_cast<Place>(flags & 3); }
  uint64_t start() const { return first_page * kPageBytes; }
  uint64_t end() const { return (first_page + pages) * kPageBytes; }
};
static_assert(sizeof(Span) == 48);

struct SizeMap {
  std::array<uint8_t, 2169> class_of_size;
  std::array<uint32_t, kMostClasses> batch;  // how many blocks move between caches at once
  std::array<uint32_t, kMostClasses> size;
  std::array<uint64_t, kMostClasses> pages;
  uint64_t class_count;  // with the unused class 0
};

// There is one for each size class.
struct alignas(64) CentralList {
  struct Batch {
    uint64_t head, tail;
  };

  uint32_t lock;
  uint64_t size_class;
  Span full_spans, open_spans;  // the heads of two rings
  uint64_t span_count, free_slots;
  std::array<Batch, 64> transfer_cache;
  uint32_t batch_count;
};
static_assert(sizeof(CentralList) == 1216);

// The part of the page heap that follows the root of the page map.
struct PageHeap {
  uint64_t allocate_metadata;  // a function
  std::array<uint64_t, 12> sets_of_long_spans;
  std::array<Span, 256> rings_of_short_spans;  // their heads
  uint64_t system_bytes, free_bytes, returned_bytes, committed_bytes;
  std::array<uint64_t, 8> counters;
  uint32_t release_index;
  uint8_t aggressive_decommit;
};

struct ThreadCache {
  struct List {
    uint64_t head;
    uint32_t length;
    std::array<uint32_t, 3> tuning;
    uint32_t block_size;
  };

  std::array<List, kMostClasses> lists;
  std::array<uint64_t, 4> sizes_and_sampler;
  std::array<uint64_t, 4> rest;

  uint64_t next(const Layout& layout) const { return rest[layout.cache_links_index]; }
  uint64_t previous(const Layout& layout) const { return rest[layout.cache_links_index + 1]; }
};
static_assert(sizeof(ThreadCache) == 4160);

}  // namespace mprofiler::tracer::gperftools
