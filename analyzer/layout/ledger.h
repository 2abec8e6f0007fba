// Splits a process's RssAnon at one moment. docs/ledger.md defines the lines.
#pragma once

#include "analyzer/layout/heap_layout.h"
#include "analyzer/layout/occupancy.h"

namespace mprofiler::analyzer {

// rss_anon = live + overhead + pinned + retained + other.
struct Ledger {
  // These add up to `other`.
  struct Items {
    uint64_t stacks = 0;
    uint64_t data = 0;         // written pages of files, and .bss
    uint64_t mappings = 0;     // the program's own mmap and sbrk
    uint64_t allocator = 0;    // in the allocator's mappings, but never part of a block: its metadata
    uint64_t profiler = 0;     // the shim's own data
    uint64_t unread = 0;       // parts of the heap that a reading had to leave out
    uint64_t unexplained = 0;  // any other anonymous memory
  };

  uint64_t rss_anon = 0;
  uint64_t live = 0, overhead = 0, pinned = 0, retained = 0, other = 0;
  uint64_t untouched = 0;
  bool measured = false;
  Items other_items;

  uint64_t waste() const { return pinned + retained; }
};

// Over all regions but mapped blocks. Each region's largest gap counts, since no gap can span two.
struct Ratios {
  double free_ratio = 0, fragmentation_ratio = 0, impact_score = 0;

  static Ratios of(uint64_t used, uint64_t free, uint64_t largest_gaps);
};

struct RegionUsage {
  Region region;
  Occupancy occupancy;  // of its addresses, resident or not
  Ledger ledger;        // its share; `other` is 0
};

// pymalloc's share of a ledger.
struct ObjectUsage {
  uint64_t arenas = 0, arena_bytes = 0, resident = 0;
  uint64_t objects = 0, used = 0;
  uint64_t waste = 0, retained = 0;
};

struct HeapUsage {
  Ledger ledger;
  Ratios ratios;
  std::vector<RegionUsage> regions;  // ascending
  ObjectUsage objects;
};

// The share of a region, or of some of its pages.
RegionUsage measure_region(const HeapLayout& heap, const Region& region);

// The layout must be whole. Takes time by the page, not by the block.
HeapUsage measure_usage(const HeapLayout& heap);

}  // namespace mprofiler::analyzer
