// The heap of one process at one moment, as a plain value. All analysis of a moment reads this, and need not know what
// made it. Copies are cheap, and belong to the same thread as the original.
//
//   regions   [ brk heap                          ]      [ mapped ]
//   blocks     live live  freed      live  cached          live
//   gaps                 <---------->     <------->                    the free runs; see gap.h
//   resident  ########################....#########      ####......
#pragma once

#include <memory>
#include <optional>

#include "analyzer/layout/block_map.h"
#include "analyzer/layout/growth_log.h"
#include "analyzer/layout/reading.h"

namespace mprofiler::analyzer {

// When an arena gives its top back to the kernel.
struct TrimLimits {
  uint64_t trim_threshold = 0;      // a free top of this size is returned
  uint64_t top_pad = 0;             // except for this much
  uint64_t largest_fast_block = 0;  // a freed block of up to this usable size does not merge with the top
};

// The release of a mapped block raised the mmap threshold to its size, and the trim threshold to twice that.
struct ThresholdRaise {
  uint64_t threshold = 0;
  uint64_t time = 0;
  StackId allocated_by = StackId::none;
  StackId released_by = StackId::none;
};

// What only a trace of the calls can tell. It is empty without one.
struct HeapHistory {
  std::vector<GrowthLog::Entry> growth;  // of the heap's space
  std::vector<ThresholdRaise> raises;    // ascending
  uint64_t displaced_blocks = 0;         // taken as released, because another block was placed on them
};

// The calls behind memory that no map event shows, by the page that the event names. An entry outlasts its memory.
struct Origins {
  struct Thread {
    StackId creator = StackId::none;
    ProcessId process{};
    uint64_t stack_size = 0;   // 0 if unknown
    bool is_supplied = false;  // the program gave it its stack
  };

  std::map<uint64_t, Thread> threads;
  std::map<uint64_t, StackId> segments;

  void serialize(auto& archive) { archive(threads, segments); }
};

// Python's small objects. They lie in regions of their own, and are not among malloc's blocks.
struct ObjectLayout {
  BlockMap blocks;
  std::vector<Range> arenas;  // ascending; each can be returned only as a whole
  uint64_t live_bytes = 0, live_blocks = 0;

  // The arena that holds `address`, or an empty range.
  Range arena_at(uint64_t address) const {
    const auto found = std::ranges::upper_bound(arenas, address, {}, &Range::end);
    return found != arenas.end() && found->contains(address) ? *found : Range();
  }
};

struct HeapLayout {
  ProcessId process{};
  BlockMap blocks;                           // live ones, and freed ones where they are known
  BlockMap mappings;                         // that the program made itself
  CopyOnWrite<Origins> origins;              // of threads' stacks and System V segments
  uint64_t live_bytes = 0, live_blocks = 0;  // with inherited blocks; estimates in a sampled trace
  ObjectLayout objects;

  // False if only some of the blocks are known. The members below then say nothing.
  bool is_whole = false;
  std::vector<Region> regions;  // ascending
  RangeSet space;               // the pages of all regions but mapped blocks and pymalloc's
  RangeSet resident;            // of the whole process
  RangeSet assumed;             // pages of large blocks that may count as resident though nothing shows that they were
  TrimLimits trim_limits;
  HeapHistory history;

  // The last residency sample; before the first, that one. Null if the process has none.
  std::shared_ptr<const PageSample> sample;
  bool at_sample = false;  // the process has made no call since that sample
  bool measured = false;   // and no call that it made during the sample can have changed much

  // Null unless the allocator's structures were read at this moment.
  std::shared_ptr<const Reading> reading;
  bool stacks_are_estimated = false;  // the reading found blocks whose calls the trace has only in part

  // Whether the blocks come from the reading, and not from calls.
  bool is_read() const { return reading && reading->record.has_blocks_in_use; }

  // The blocks or the objects, whichever the region at `address` holds.
  const BlockMap& blocks_at(uint64_t address) const {
    return objects.arena_at(address).empty() ? blocks : objects.blocks;
  }

  // As for_each_extent, over blocks and objects alike.
  void for_each_block_or_object(Range range, FunctionRef<void(const Block&, Range)> visit) const;

  // Sets `objects`, and adds its regions.
  void add_objects(ObjectLayout given);

  // The resident pages that belong to no region.
  RangeSet resident_outside_regions() const {
    RangeSet rest = resident;
    for (const Region& region : regions) rest.remove(region.range);
    return rest;
  }
};

}  // namespace mprofiler::analyzer
