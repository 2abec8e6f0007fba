// Takes what a reader finds, in any order, and checks that it fits together. Adding is cheap, because the process is
// stopped meanwhile. Sorting and checking wait for finish().
#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "logformat/log/heap_records.h"
#include "tracer/inspect/interface/inspected_process.h"

namespace mprofiler::tracer {

// A finished reading. Its lists ascend and have no overlaps, and every block lies in a region.
struct HeapReading {
  struct Run {
    uint64_t address = 0;
    uint32_t kind = 0, count = 0;
  };
  struct Region {
    AddressSpan span;
    logformat::RegionTraits traits;
  };

  logformat::Reading record;  // without the fields that refer to other records
  std::deque<Run> runs;
  std::vector<Region> regions;
  std::vector<AddressSpan> slabs, free_runs, metadata, unread;

  std::shared_ptr<HeapReading> objects;   // pymalloc's heap, if it was read too
  std::vector<std::string> object_types;  // in that one, by BlockKind::object_type
};

class ReadingBuilder {
 public:
  enum class Kind : uint32_t {};
  // Thrown when a reader has added more than the process can hold, as it can in a damaged heap.
  struct Overflow {};

  // `written_bytes` is about how much anonymous memory the process has, resident or swapped.
  ReadingBuilder(uint64_t written_bytes, bool wants_blocks_in_use);

  // If false, a reader may leave out the blocks in use, and all work that only serves to find them.
  bool wants_blocks_in_use() const { return reading_.record.has_blocks_in_use; }

  // Whole pages in which the allocator places blocks, or may: used and free ones, but not its reserve of addresses that
  // were never used. Neighbours with the same traits are joined, unless they are one of glibc's heaps.
  void add_region(AddressSpan pages, logformat::RegionTraits traits);
  // Pages within a region. See logformat::ReadingPart::List.
  void add_slab(AddressSpan pages);
  void add_free_run(AddressSpan pages) { add_span(reading_.free_runs, pages); }
  void add_metadata(AddressSpan span) { add_span(reading_.metadata, span); }

  // Equal kinds get equal results. `stack` and `blocks` are ignored, and a stride of 0 means the usable size.
  Kind kind(logformat::BlockKind kind);
  // `count` blocks in a row. A freed block may lie on one that is added as in use, and then replaces it, so a reader
  // can add what a slab or heap holds, and what the caches hold, independently. `address` is what malloc returned.
  void add_blocks(uint64_t address, Kind kind, uint64_t count = 1);

  void set_arena_of_thread(pid_t tid, uint32_t arena) { arenas_[tid] = arena; }
  void set_cache_of_thread(pid_t tid, AddressSpan block) { caches_[tid] = block; }
  void set_object_types(std::vector<std::string> names) { reading_.object_types = std::move(names); }
  void add_setting(std::string name, std::string value);

  // `why` is a whole sentence. Any problem makes the reading of a running process be tried again, since it may only be
  // an allocator's call that is under way; if it stays, the reading is incomplete.
  void add_problem(std::string why);
  // The pages that `span` touches are taken out of the regions, with their blocks.
  void add_unread(AddressSpan span, std::string why);

  std::vector<logformat::KeyValue> take_settings() { return std::exchange(reading_.record.settings, {}); }
  uint64_t region_bytes() const { return region_bytes_; }
  // Blocks that overlap, or lie in no region, are left out with a problem.
  HeapReading finish(const std::vector<InspectedThread>& threads) &&;

 private:
  struct GrowingRuns {
    std::deque<HeapReading::Run> closed;
    HeapReading::Run last;
    uint64_t last_end = UINT64_MAX;
  };

  void count_entry();
  void add_span(std::vector<AddressSpan>& list, AddressSpan span);
  void settle_regions();
  void settle_blocks();

  HeapReading reading_;
  GrowingRuns runs_in_use_, freed_runs_;
  absl::flat_hash_map<std::tuple<uint64_t, uint64_t, uint64_t, uint64_t>, Kind> kinds_;
  absl::flat_hash_map<pid_t, uint32_t> arenas_;
  absl::flat_hash_map<pid_t, AddressSpan> caches_;
  uint64_t entries_left_;
  uint64_t region_bytes_ = 0;
  uint64_t problem_count_ = 0;
};

}  // namespace mprofiler::tracer
