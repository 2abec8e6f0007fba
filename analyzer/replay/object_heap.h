// Follows Python's small objects, and the arenas in which pymalloc keeps them. An arena is known as the mapping that an
// object was placed in. Its pages become resident as objects are placed on them, and stay so until it is unmapped.
#pragma once

#include "analyzer/allocators/interface/residency_estimate.h"
#include "analyzer/replay/live_blocks.h"
#include "analyzer/replay/stack_clues.h"

namespace mprofiler::analyzer {

class ObjectHeap {
 public:
  // What the rest of the process's replay knows.
  struct Surroundings {
    const LiveBlocks& live;
    ResidencyEstimate& pages;
  };

  // Without `has_layout`, it follows the recorded objects only, and no arenas.
  ObjectHeap(const Trace& trace, bool has_layout) : has_layout_(has_layout), live_(trace) {}

  // For the kinds that are is_of_object(). The object that the event ends is appended to `released`.
  void apply(Event event, uint64_t index, Surroundings around, std::vector<Block>& released);
  // Before the pages are dropped from the estimate.
  void on_unmap(Range pages, const ResidencyEstimate& estimate);
  // After the estimate was set to a sample.
  void on_sample(const ResidencyEstimate& estimate);
  void on_fork() { clues_.on_fork(); }
  void on_late_reading(const Reading& objects) { clues_.on_late_reading(objects); }

  // The objects are its heap().
  const LiveBlocks& live() const { return live_; }
  const StackClues& clues() const { return clues_; }
  // Free bytes on resident pages of the arenas.
  uint64_t waste() const { return minus_or_zero(resident_, used_); }
  ObjectLayout layout() const;

  void serialize(auto& archive) { archive(live_, clues_, arenas_, resident_, used_, touched_pages_); }

 private:
  void allocate(const Event& event, Surroundings around, std::vector<Block>& released);
  void release(const Event& event, uint64_t index, std::vector<Block>& released);
  void touch(uint64_t page, Surroundings around);

  bool has_layout_;
  LiveBlocks live_;
  StackClues clues_;                                  // only without a layout
  CopyOnWrite<std::map<uint64_t, uint64_t>> arenas_;  // their starts, by their ends
  uint64_t resident_ = 0, used_ = 0;
  std::array<uint64_t, 256> touched_pages_{};  // recent ones, to spare most events a search
};

}  // namespace mprofiler::analyzer
