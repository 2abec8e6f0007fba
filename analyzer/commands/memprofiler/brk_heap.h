// MemProfiler's view of a process: the brk heap alone, with requested sizes, so that headers count as holes.
// Addresses are offsets from the brk base. It accepts any sequence of calls, each in logarithmic time.
#pragma once

#include <absl/container/btree_map.h>

#include "analyzer/layout/block.h"

namespace mprofiler::analyzer {

// In ten-thousandths. MemProfiler rounds the ratios before it multiplies them, which decides where its peaks are.
struct RoundedRatios {
  static constexpr uint32_t kOne = 10'000;
  uint16_t fragmentation = 0, free = 0;

  // In units of 1 / (kOne * kOne).
  uint32_t impact() const { return fragmentation * (kOne - free); }
};

class BrkHeap {
 public:
  void move_break(uint64_t offset) { break_ = offset; }
  // Replaces the blocks that it overlaps. An empty block takes no space.
  void allocate(Range block);
  void release(uint64_t start);

  uint64_t program_break() const { return break_; }
  // Another thread's block can be recorded before the brk call that made room for it, so blocks may raise this.
  uint64_t total() const { return std::max(break_, last_end()); }
  uint64_t used() const { return used_; }
  uint64_t largest_gap() const;
  uint64_t block_count() const { return blocks_.size(); }
  uint64_t gap_count() const { return gap_count_ + (break_ > last_end() ? 1 : 0); }
  RoundedRatios ratios() const;

  // The blocks and gaps that overlap `range`, whole and ascending. The second argument is true for a block.
  void for_each_fragment(Range range, FunctionRef<void(Range, bool)> visit) const;

 private:
  using Blocks = absl::btree_map<uint64_t, uint64_t>;

  uint64_t last_end() const { return end_before(blocks_.end()); }
  uint64_t end_before(Blocks::const_iterator block) const {
    return block == blocks_.begin() ? 0 : std::prev(block)->second;
  }
  void count_gaps_around(Range block, uint64_t lower_end, Blocks::const_iterator higher, int sign);
  void count_gap(uint64_t size, int sign);
  Blocks::iterator erase(Blocks::iterator block);

  Blocks blocks_;  // start to end
  // How many gaps have each size, without the one below the break, which changes most often.
  absl::btree_map<uint64_t, uint64_t> gaps_;
  uint64_t break_ = 0, used_ = 0, gap_count_ = 0;
};

}  // namespace mprofiler::analyzer
