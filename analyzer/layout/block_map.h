// Blocks in the order of their addresses: a radix tree over pages, each with a sorted array of the blocks that start
// in it. A copy takes constant time and shares pages until one side writes, which is what makes forks cheap.
// A map and its copies belong to one thread at a time, even for reading.
#pragma once

#include <span>
#include <vector>

#include "analyzer/layout/block_tree.h"

namespace mprofiler::analyzer {

class BlockMap {
 public:
  using PageSummary = block_tree::PageSummary;

  BlockMap() = default;
  BlockMap(const BlockMap& other);
  BlockMap& operator=(const BlockMap& other);
  ~BlockMap();

  // Live and freed.
  uint64_t entry_count() const { return entry_count_; }
  uint64_t page_count() const { return page_count_; }

  // The entry, live or freed, that starts at `address`. Any change to the map invalidates these pointers.
  const Block* find(uint64_t address) const;
  [[gnu::always_inline]] Block* find_for_writing(uint64_t address) {
    Page* page = recent_page(address);
    return page != nullptr && page->owners == 1 ? page->edit(address) : claim_entry(address);
  }
  // The last entry that starts below `address`.
  const Block* before(uint64_t address) const;
  const Block* last_live_in(Range range) const;
  // Live or cached.
  const Block* last_in_use(Range range) const;

  // Asks the processor for the memory that a change at `address` will need: first for its page, and a few events
  // later, when that has arrived, for the entry.
  [[gnu::always_inline]] void prefetch(uint64_t page_of, uint64_t entry_of) const {
    __builtin_prefetch(recent_page(page_of));
    if (const Page* page = recent_page(entry_of)) {
      const Block* guess = page->blocks() + page->guess(entry_of);
      __builtin_prefetch(guess - 1);
      __builtin_prefetch(guess + 1);
    }
  }

  // Adds a block in place of the entries that start within it; live ones among them are appended to `displaced`.
  // Entries that start below it are left alone, so a freed entry may reach over its successors.
  [[gnu::always_inline]] void insert(const Block& block, std::vector<Block>& displaced) {
    if (!try_insert(block)) insert_anywhere(block, displaced);
  }
  // Its two halves. Most blocks take the very place of a freed one, or follow the last of their page.
  [[gnu::always_inline]] bool try_insert(const Block& block) {
    constexpr uint64_t kSmallSurplus = 64;
    Page* page = recent_page(block.address);
    if (page == nullptr || page->owners != 1) return false;
    page->summary.live_count = Page::kStale;
    const size_t at = page->lower_bound(block.address), count = page->count;
    Block* slot = page->blocks() + at;
    if (block.end() > (at + 1 >= count ? block_tree::start_of_page(block.address) + kSmallestPage : slot[1].address))
      return false;
    if (at == count) {
      if (count == page->capacity) return false;
      ++page->count;
      ++entry_count_;
    } else if (slot->address != block.address || slot->live() || slot->usable - block.usable >= kSmallSurplus) {
      return false;
    }
    slot->assign(block);
    return true;
  }
  void insert_anywhere(const Block& block, std::vector<Block>& displaced);
  // Removes the entries that start in `range`; live ones among them are appended to `removed`.
  void erase(Range range, std::vector<Block>& removed);

  // Adds what for_each_page gave of one page of another map. This map must have no entry in that page.
  void restore_page(std::span<const Block> blocks);

  // The entries that start in `range`, a page at a time, ascending.
  void for_each_page(Range range, FunctionRef<void(std::span<const Block>)> visit) const;

  template <class Visit>
  void for_each_live(Range range, const Visit& visit) const {
    for_each_page(range, [&](std::span<const Block> blocks) {
      for (const Block& block : blocks) {
        if (block.live()) visit(block);
      }
    });
  }

  // For each page that touches `range` and in which an entry starts. Costs nothing per block for pages that have
  // not changed since the last call.
  void for_each_summary(Range range, FunctionRef<void(const PageSummary&, std::span<const Block>)> visit) const;

  // For each leaf that touches `range`, ascending: the addresses that it spans within that, and its notes if those are
  // all.
  void for_each_leaf(Range range, FunctionRef<void(Range, LeafNotes*)> visit) const;
  // Two maps, or two states of one, that give the same have the same entries in `range`.
  uint64_t fingerprint(Range range) const;

 private:
  using Page = block_tree::Page;
  using Node = block_tree::Node;
  struct RecentLeaf {
    uint64_t key = UINT64_MAX;
    Node* node = nullptr;
  };

  static void release(void* child, int level);
  LeafNotes& notes_of(const Node& leaf, uint64_t address) const;
  Node* recent_leaf(uint64_t address) const {
    if (recent_.empty()) return nullptr;
    const RecentLeaf& leaf = recent_[block_tree::recent_slot(address)];
    return leaf.key == block_tree::leaf_key(address) ? leaf.node : nullptr;
  }
  Page* recent_page(uint64_t address) const {
    const Node* leaf = recent_leaf(address);
    return leaf == nullptr ? nullptr : static_cast<Page*>(leaf->children[block_tree::child_index(address, 0)]);
  }
  Block* claim_entry(uint64_t address);
  Node& writable_leaf(uint64_t address);
  Node& claim_path(uint64_t address);
  Page* writable_page(Node& leaf, uint64_t address, const Block* to_add = nullptr);
  void add_entry(const Block& block);
  void erase_in_page(Range range, std::vector<Block>& removed, Block* last_removed);
  void erase_entries(Range range, std::vector<Block>& removed, Block* last_removed);
  void drop_page(uint64_t address);

  Node* root_ = nullptr;
  uint64_t entry_count_ = 0;
  uint64_t page_count_ = 0;
  // Leaves that this map alone owns and that have no notes, so that most changes skip the walk from the root.
  mutable std::vector<RecentLeaf> recent_;
};

}  // namespace mprofiler::analyzer
