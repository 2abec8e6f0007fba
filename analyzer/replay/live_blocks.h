// The blocks, pool blocks and mappings that the calls of one process have made, whatever its allocator. It accepts any
// sequence of events. What an event ends is appended to `released`, as it was when live.
#pragma once

#include <map>

#include "analyzer/layout/heap_layout.h"
#include "analyzer/trace/trace.h"

namespace mprofiler::analyzer {

// Calls that did not fit the blocks known so far.
struct Mismatches {
  uint64_t unknown_releases = 0;  // after a late attach, these are of earlier blocks
  uint64_t displaced_blocks = 0;  // taken as released, because another block was placed on them
};

// Of heap blocks, with inherited ones. The first two are estimates in a sampled trace.
struct LiveTotals {
  uint64_t bytes = 0, blocks = 0;
  uint64_t main_arena_extents = 0;
};

class LiveBlocks {
 public:
  explicit LiveBlocks(const Trace& trace) : trace_(&trace), sampled_(trace.quality().sampled) {}

  BlockMap& heap() { return heap_; }
  const BlockMap& heap() const { return heap_; }
  const BlockMap& mappings() const { return mappings_; }
  const CopyOnWrite<Origins>& origins() const { return origins_; }
  // By the index of the pool's label.
  const std::map<uint64_t, BlockMap>& pools() const { return *pools_; }
  const LiveTotals& totals() const { return totals_; }
  const Mismatches& mismatches() const { return mismatches_; }
  uint64_t entry_count() const { return heap_.entry_count() + mappings_.entry_count() + pool_blocks_; }

  [[gnu::always_inline]] void add(const Block& block, std::vector<Block>& released) {
    if (!try_add(block)) add_anywhere(block, released);
  }
  // False, with nothing done, unless it is as quick as it is for most blocks.
  [[gnu::always_inline]] bool try_add(const Block& block) {
    if (!heap_.try_insert(block)) return false;
    count(block, 1);
    return true;
  }
  [[gnu::always_inline]] void add_anywhere(const Block& block, std::vector<Block>& released) {
    heap_.insert_anywhere(block, released);
    count(block, 1);
    for (const Block& displaced : released) {
      ++mismatches_.displaced_blocks;
      count(displaced, -1);
    }
  }
  // Stops counting the live block at `address`, for the caller to erase or to mark as freed. Null if there is none.
  [[gnu::always_inline]] Block* take(uint64_t address) {
    Block* block = heap_.find_for_writing(address);
    if (block == nullptr || !block->live()) {
      ++mismatches_.unknown_releases;
      return nullptr;
    }
    discount(*block);
    return block;
  }
  // The same for a live block that the caller has found.
  [[gnu::always_inline]] void discount(const Block& block) { count(block, -1); }
  void change_pool(const Event& event, std::vector<Block>& released);
  // Returns the addresses that the event covers.
  Range change_mappings(const Event& event, std::vector<Block>& released);
  void add_origin(const Event& event) {
    if (event.kind == EventKind::shm_attach) {
      origins_.write().segments[event.address] = event.stack;
    } else {
      origins_.write().threads[page_floor(event.address)] = {.creator = event.stack,
                                                             .process = trace_->process_of(event.thread),
                                                             .stack_size = event.size,
                                                             .is_supplied = event.usable != 0};
    }
  }
  void on_fork() { mismatches_ = {}; }

  void serialize(auto& archive) { archive(totals_, mismatches_, pool_blocks_, heap_, mappings_, pools_, origins_); }

 private:
  [[gnu::always_inline]] void count(const Block& block, int sign) {
    if (block.placement == Placement::main_arena) totals_.main_arena_extents += sign * block.extent().size();
    const uint64_t size = block.size();
    if (sampled_) [[unlikely]] {
      totals_.bytes += sign * trace_->estimated_bytes(size);
      totals_.blocks += sign * to_count(trace_->weight_of(size));
    } else {
      totals_.bytes += sign * size;
      totals_.blocks += sign;
    }
  }

  const Trace* trace_;
  bool sampled_;
  LiveTotals totals_;
  Mismatches mismatches_;
  uint64_t pool_blocks_ = 0;
  BlockMap heap_, mappings_;
  CopyOnWrite<std::map<uint64_t, BlockMap>> pools_;
  CopyOnWrite<Origins> origins_;
};

}  // namespace mprofiler::analyzer
