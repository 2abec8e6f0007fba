#include "analyzer/layout/block_map.h"

#include <absl/hash/hash.h>

#include <atomic>
#include <bit>
#include <utility>

namespace mprofiler::analyzer {
using namespace block_tree;

void Page::summarize() const {
  PageSummary sum;
  const Block* previous = nullptr;
  for (uint16_t at = 0; at < count; ++at) {
    const Block& block = blocks()[at];
    if (!block.live()) continue;
    if (previous == nullptr) {
      sum.first = at;
    } else {
      const auto gap = static_cast<uint16_t>(minus_or_zero(block.extent().start, previous->end()));
      sum.gap_count += gap != 0 ? 1 : 0;
      sum.gap_bytes += gap;
      sum.largest_gap = std::max(sum.largest_gap, gap);
      sum.requested += std::min(previous->size(), block.address - previous->address);
    }
    ++sum.live_count;
    sum.last = at;
    previous = &block;
  }
  summary = sum;
}

BlockMap::BlockMap(const BlockMap& other) { *this = other; }

BlockMap& BlockMap::operator=(const BlockMap& other) {
  if (this == &other) return *this;
  if (other.root_ != nullptr) ++other.root_->owners;
  release(root_, kRootLevel);
  root_ = other.root_;
  entry_count_ = other.entry_count_;
  page_count_ = other.page_count_;
  recent_.clear();
  other.recent_.clear();
  return *this;
}

BlockMap::~BlockMap() { release(root_, kRootLevel); }

void BlockMap::release(void* child, int level) {
  if (child == nullptr) return;
  if (level < 0) {
    if (--static_cast<Page*>(child)->owners == 0) operator delete(child);
  } else if (Node* node = static_cast<Node*>(child); --node->owners == 0) {
    for (uint64_t left = node->present; left != 0; left &= left - 1) {
      release(node->children[std::countr_zero(left)], level - 1);
    }
    delete node;
  }
}

namespace {

const Page* page_at(const Node* root, uint64_t address) {
  const void* child = root;
  for (int level = kRootLevel; level >= 0 && child != nullptr; --level) {
    child = static_cast<const Node*>(child)->children[child_index(address, level)];
  }
  return static_cast<const Page*>(child);
}

// Calls `visit(child, its address)` for the children of the nodes of level `lowest` that touch `range`, until it
// returns false.
template <class Visit>
bool walk_down_to(int lowest, const Node* node, int level, uint64_t base, Range range, bool descending,
                  const Visit& visit) {
  if (node == nullptr || range.empty()) return true;
  const int shift = child_shift(level);
  const uint64_t first = minus_or_zero(range.start, base) >> shift;
  const uint64_t last = std::min<uint64_t>((range.end - 1 - base) >> shift, kFanOut - 1);
  if (first > last) return true;
  const uint64_t wanted = node->present & (~0ULL << first) & (~0ULL >> (kFanOut - 1 - last));
  for (uint64_t left = wanted; left != 0;) {
    const uint64_t index = descending ? kFanOut - 1 - std::countl_zero(left) : std::countr_zero(left);
    left ^= 1ULL << index;
    const void* child = node->children[index];
    const uint64_t address = base + (index << shift);
    // Pages lie anywhere in memory.
    if (level == 0) __builtin_prefetch(node->children[(index + 4) % kFanOut]);
    const bool go_on = level == lowest ? visit(child, address)
                                       : walk_down_to(lowest, static_cast<const Node*>(child), level - 1, address,
                                                      range, descending, visit);
    if (!go_on) return false;
  }
  return true;
}

template <class Visit>
void walk_pages(const Node* root, Range range, bool descending, const Visit& visit) {
  walk_down_to(0, root, kRootLevel, 0, range, descending,
               [&](const void* page, uint64_t) { return visit(*static_cast<const Page*>(page)); });
}

template <class Visit>
void walk_leaves(const Node* root, Range range, const Visit& visit) {
  walk_down_to(1, root, kRootLevel, 0, range, false, [&](const void* leaf, uint64_t address) {
    visit(*static_cast<const Node*>(leaf), Range{address, address + (uint64_t{1} << child_shift(1))});
    return true;
  });
}

// Pages grow by steps, each of which copies them. A heap that grows fills a page much like the one below it.
size_t first_capacity(const Node& leaf, unsigned index, const Block& block) {
  const auto* below = index == 0 ? nullptr : static_cast<const Page*>(leaf.children[index - 1]);
  if (below == nullptr || block.address % kSmallestPage > block.extent().size()) return 1;
  const size_t alike = (kSmallestPage - 1) / std::max<uint64_t>(block.extent().size(), 1) + 1;
  return std::min<size_t>(below->count + 1, alike);
}

}  // namespace

LeafNotes& BlockMap::notes_of(const Node& leaf, uint64_t address) const {
  static std::atomic<uint64_t> serials;
  if (!leaf.notes) {
    leaf.notes = std::make_unique<LeafNotes>(
        LeafNotes{.serial = ++serials, .pages = static_cast<uint64_t>(std::popcount(leaf.present))});
    // So the next change goes through claim_path, which drops them.
    if (recent_leaf(address) != nullptr) recent_[recent_slot(address)] = {};
  }
  return *leaf.notes;
}

void BlockMap::for_each_leaf(Range range, FunctionRef<void(Range, LeafNotes*)> visit) const {
  walk_leaves(root_, range, [&](const Node& leaf, Range whole) {
    const Range part = whole.within(range);
    visit(part, part == whole ? &notes_of(leaf, whole.start) : nullptr);
  });
}

uint64_t BlockMap::fingerprint(Range range) const {
  uint64_t print = 0;
  walk_leaves(root_, range,
              [&](const Node& leaf, Range whole) { print = absl::HashOf(print, notes_of(leaf, whole.start).serial); });
  return print;
}

void BlockMap::for_each_page(Range range, FunctionRef<void(std::span<const Block>)> visit) const {
  // Most gaps lie within one page.
  if (!range.empty() && start_of_page(range.start) == start_of_page(range.end - 1) &&
      kAllAddresses.contains(range.start)) {
    if (const Page* page = page_at(root_, range.start)) visit(page->starting_in(range));
    return;
  }
  walk_pages(root_, range, false, [&](const Page& page) {
    visit(page.starting_in(range));
    return true;
  });
}

void BlockMap::for_each_summary(Range range,
                                FunctionRef<void(const PageSummary&, std::span<const Block>)> visit) const {
  walk_pages(root_, range, false, [&](const Page& page) {
    if (page.summary.live_count == Page::kStale) page.summarize();
    visit(page.summary, {page.blocks(), page.count});
    return true;
  });
}

const Block* BlockMap::find(uint64_t address) const {
  const Page* page = page_at(root_, address);
  if (page == nullptr) return nullptr;
  const size_t at = page->lower_bound(address);
  return at < page->count && page->blocks()[at].address == address ? page->blocks() + at : nullptr;
}

const Block* BlockMap::before(uint64_t address) const {
  const Block* found = nullptr;
  walk_pages(root_, {0, address}, true, [&](const Page& page) {
    if (const auto below = page.starting_in({0, address}); !below.empty()) found = &below.back();
    return found == nullptr;
  });
  return found;
}

const Block* BlockMap::last_live_in(Range range) const {
  const Block* found = nullptr;
  walk_pages(root_, range, true, [&](const Page& page) {
    if (page.summary.live_count == Page::kStale) page.summarize();
    if (page.summary.live_count == 0) return true;
    for (const Block& block : page.starting_in(range)) {
      if (block.live()) found = &block;
    }
    return found == nullptr;
  });
  return found;
}

const Block* BlockMap::last_in_use(Range range) const {
  const Block* found = nullptr;
  walk_pages(root_, range, true, [&](const Page& page) {
    const std::span<const Block> blocks = page.starting_in(range);
    for (size_t at = blocks.size(); at > 0 && found == nullptr; --at) {
      if (blocks[at - 1].state != Block::State::freed) found = &blocks[at - 1];
    }
    return found == nullptr;
  });
  return found;
}

Node& BlockMap::claim_path(uint64_t address) {
  const auto claim = [](void* child, int level) {
    Node* node = static_cast<Node*>(child);
    if (node != nullptr && node->owners == 1) return node;
    Node* copy = new Node;
    if (node == nullptr) return copy;
    copy->present = node->present;
    copy->children = node->children;
    for (void* below : copy->children) {
      if (below != nullptr) ++(level == 0 ? static_cast<Page*>(below)->owners : static_cast<Node*>(below)->owners);
    }
    release(node, level);
    return copy;
  };
  Node* node = root_ = claim(root_, kRootLevel);
  for (int level = kRootLevel; level > 0; --level) {
    const unsigned index = child_index(address, level);
    node->present |= 1ULL << index;
    node = static_cast<Node*>(node->children[index] = claim(node->children[index], level - 1));
  }
  node->notes.reset();
  if (recent_.empty()) recent_.resize(kRecentLeaves);
  recent_[recent_slot(address)] = {leaf_key(address), node};
  return *node;
}

inline Node& BlockMap::writable_leaf(uint64_t address) {
  Node* leaf = recent_leaf(address);
  return leaf != nullptr ? *leaf : claim_path(address);
}

// Null if the page does not exist and nothing is to be added.
inline Page* BlockMap::writable_page(Node& leaf, uint64_t address, const Block* to_add) {
  const unsigned index = child_index(address, 0);
  Page* page = static_cast<Page*>(leaf.children[index]);
  if (page == nullptr) {
    if (to_add == nullptr) return nullptr;
    leaf.present |= 1ULL << index;
    ++page_count_;
    page = Page::make(nullptr, first_capacity(leaf, index, *to_add));
  } else if (const bool full = to_add != nullptr && page->count == page->capacity; full || page->owners != 1) {
    Page* old = page;
    page = Page::make(old, old->count + (full ? old->count / 5 + 1 : 1));
    release(old, -1);
  }
  leaf.children[index] = page;
  page->summary.live_count = Page::kStale;
  return page;
}

Block* BlockMap::claim_entry(uint64_t address) {
  if (!kAllAddresses.contains(address)) return nullptr;
  Node& leaf = writable_leaf(address);
  Page* page = writable_page(leaf, address);
  if (page == nullptr) {
    if (leaf.present == 0) drop_page(address);
    return nullptr;
  }
  return page->edit(address);
}

// No entry may start at the block's address.
void BlockMap::add_entry(const Block& block) {
  Page& page = *writable_page(writable_leaf(block.address), block.address, &block);
  const size_t at = page.lower_bound(block.address);
  if (at < page.count) std::memmove(page.blocks() + at + 1, page.blocks() + at, (page.count - at) * sizeof(Block));
  page.blocks()[at].assign(block);
  ++page.count;
  ++entry_count_;
}

void BlockMap::restore_page(std::span<const Block> blocks) {
  Node& leaf = writable_leaf(blocks.front().address);
  const unsigned index = child_index(blocks.front().address, 0);
  Page* page = Page::make(nullptr, blocks.size());
  page->count = blocks.size();
  std::ranges::copy(blocks, page->blocks());
  leaf.children[index] = page;
  leaf.present |= 1ULL << index;
  ++page_count_;
  entry_count_ += blocks.size();
}

void BlockMap::insert_anywhere(const Block& block, std::vector<Block>& displaced) {
  // Little is learnt from freed blocks below this size, so they are forgotten where that saves moving entries.
  constexpr uint64_t kWorthKeeping = 256;
  const uint64_t end = block.address + std::max<uint64_t>(block.usable, 1);
  const uint64_t page_end = start_of_page(block.address) + kSmallestPage;
  Block last_removed;

  Page* page = writable_page(writable_leaf(block.address), block.address);
  const size_t at = page == nullptr ? 0 : page->lower_bound(block.address);
  const Block* next = page != nullptr && at < page->count ? page->blocks() + at : nullptr;
  if (next != nullptr &&
      (next->address < end || (next->state == Block::State::freed && next->usable < kWorthKeeping))) {
    Block& slot = page->blocks()[at];
    if (slot.live()) displaced.push_back(slot);
    if (slot.address < end) last_removed = slot;
    slot.assign(block);
    if (at + 1 < page->count && page->blocks()[at + 1].address < end) {
      erase_in_page({block.address + 1, std::min(end, page_end)}, displaced, &last_removed);
    }
  } else {
    add_entry(block);
  }
  if (end > page_end) erase_entries({page_end, end}, displaced, &last_removed);

  // What a smaller block leaves of a freed one is still that one's hole.
  const uint64_t rest = end + (block.address - block.extent().start);
  if (!last_removed.live() && last_removed.end() >= rest + kWorthKeeping && find_for_writing(rest) == nullptr) {
    last_removed.usable = last_removed.end() - rest;
    last_removed.address = rest;
    add_entry(last_removed);
  }
}

void BlockMap::erase(Range range, std::vector<Block>& removed) { erase_entries(range, removed, nullptr); }

void BlockMap::erase_entries(Range range, std::vector<Block>& removed, Block* last_removed) {
  if (range.empty()) return;
  if (start_of_page(range.start) == start_of_page(range.end - 1)) return erase_in_page(range, removed, last_removed);
  std::vector<uint64_t> pages;
  for_each_page(range, [&](std::span<const Block> blocks) {
    if (!blocks.empty()) pages.push_back(start_of_page(blocks[0].address));
  });
  for (const uint64_t page : pages) erase_in_page(range.within({page, page + kSmallestPage}), removed, last_removed);
}

void BlockMap::erase_in_page(Range range, std::vector<Block>& removed, Block* last_removed) {
  Node& leaf = writable_leaf(range.start);
  Page* page = writable_page(leaf, range.start);
  if (page != nullptr) {
    Block* first = page->blocks() + page->lower_bound(range.start);
    Block* const end = page->blocks() + page->count;
    Block* last = first;
    for (; last != end && last->address < range.end; ++last) {
      if (last->live()) removed.push_back(*last);
      if (last_removed != nullptr) *last_removed = *last;
    }
    if (last == first) return;
    if (last != end) std::memmove(first, last, (end - last) * sizeof(Block));
    page->count -= last - first;
    entry_count_ -= last - first;
  }
  if (page == nullptr ? leaf.present == 0 : page->count == 0) drop_page(range.start);
}

// Also drops the nodes that become empty. The path to the page must be claimed.
void BlockMap::drop_page(uint64_t address) {
  std::array<Node*, kRootLevel + 1> path{};
  path[kRootLevel] = root_;
  for (int level = kRootLevel; level > 0; --level) {
    path[level - 1] = static_cast<Node*>(path[level]->children[child_index(address, level)]);
  }
  if (path[0]->children[child_index(address, 0)] != nullptr) --page_count_;
  for (int level = 0; level <= kRootLevel; ++level) {
    const unsigned index = child_index(address, level);
    release(std::exchange(path[level]->children[index], nullptr), level - 1);
    path[level]->present &= ~(1ULL << index);
    if (path[level]->present != 0) break;
    recent_[recent_slot(address)] = {};
  }
}

}  // namespace mprofiler::analyzer
