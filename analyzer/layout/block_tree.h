// The nodes and pages of a BlockMap. They are in a header so that its usual paths can be inlined. A page of the map is
// always of the smallest size, so a page of the recorded machine may span several.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <new>
#include <span>

#include "analyzer/layout/leaf_notes.h"

namespace mprofiler::analyzer::block_tree {

constexpr int kFanOutBits = 6;
constexpr unsigned kFanOut = 1 << kFanOutBits;
constexpr int kRootLevel = 7;  // the children of a level 0 node are pages

constexpr uint64_t start_of_page(uint64_t address) { return address & -kSmallestPage; }
constexpr int child_shift(int level) { return std::countr_zero(kSmallestPage) + kFanOutBits * level; }
constexpr unsigned child_index(uint64_t address, int level) { return (address >> child_shift(level)) % kFanOut; }

constexpr size_t kRecentLeaves = 512;
constexpr uint64_t leaf_key(uint64_t address) { return address >> child_shift(1); }
// Thread heaps are 256 leaves apart, and must not all share the same slots.
constexpr size_t recent_slot(uint64_t address) {
  return (leaf_key(address) + (leaf_key(address) >> 8) * 37) % kRecentLeaves;
}

// The live blocks that start in one page, summed up without the last, which may reach into other pages.
struct PageSummary {
  uint16_t live_count = 0;  // with the last
  uint16_t first = 0;       // the index of the first live block
  uint16_t last = 0;        // and of the last
  uint16_t gap_count = 0;   // between live blocks
  uint16_t gap_bytes = 0;
  uint16_t largest_gap = 0;
  uint16_t requested = 0;  // without the last
};

struct Node {
  uint32_t owners = 1;
  uint64_t present = 0;
  std::array<void*, kFanOut> children{};
  mutable std::unique_ptr<LeafNotes> notes;  // only of a leaf
};

// Its blocks follow it in the same allocation.
struct alignas(Block) Page {
  uint32_t owners = 1;
  uint16_t count = 0;
  uint16_t capacity = 0;
  mutable uint16_t last_found = 0;
  mutable PageSummary summary{.live_count = kStale};

  static constexpr uint16_t kStale = UINT16_MAX;

  Block* blocks() { return reinterpret_cast<Block*>(this + 1); }
  const Block* blocks() const { return reinterpret_cast<const Block*>(this + 1); }

  static Page* make(const Page* from, size_t capacity) {
    Page* page = new (operator new(sizeof(Page) + capacity * sizeof(Block))) Page;
    page->capacity = capacity;
    if (from != nullptr) {
      page->count = from->count;
      std::memcpy(page->blocks(), from->blocks(), from->count * sizeof(Block));
    }
    return page;
  }

  // Blocks are spread evenly over most pages, so a guess and a short scan beat a binary search.
  size_t guess(uint64_t address) const { return (address % kSmallestPage) * count / kSmallestPage; }

  [[gnu::always_inline]] size_t lower_bound(uint64_t address) const {
    const Block* all = blocks();
    // Allocators reuse the block that was freed last.
    if (last_found < count && all[last_found].address == address) return last_found;
    size_t at = last_found + 1U == count && all[last_found].address < address ? count : guess(address);
    while (at < count && all[at].address < address) ++at;
    while (at > 0 && all[at - 1].address >= address) --at;
    return last_found = at;
  }

  std::span<const Block> starting_in(Range range) const {
    const uint64_t base = start_of_page(blocks()->address);
    const size_t first = range.start <= base ? 0 : lower_bound(range.start);
    const size_t last = range.end >= base + kSmallestPage ? count : lower_bound(range.end);
    return {blocks() + first, blocks() + last};
  }

  // The entry that starts at `address`, for the caller to change.
  [[gnu::always_inline]] Block* edit(uint64_t address) {
    summary.live_count = kStale;
    const size_t at = lower_bound(address);
    return at < count && blocks()[at].address == address ? blocks() + at : nullptr;
  }

  void summarize() const;
};

}  // namespace mprofiler::analyzer::block_tree
