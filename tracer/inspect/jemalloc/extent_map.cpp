#include "tracer/inspect/jemalloc/extent_map.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>

#include "tracer/inspect/jemalloc/arenas.h"

namespace mprofiler::tracer::jemalloc {
namespace {

// jemalloc is built for the width of addresses on the machine that builds it.
struct TreeShape {
  unsigned levels = 0, bits_per_level = 0;
  unsigned leaf_entry_words = 0;
  uint64_t page = 0;

  // How many bytes of addresses one entry covers. Leaves are level 0.
  uint64_t reach(unsigned level) const { return page << level * bits_per_level; }
};

TreeShape shape_for_48_bits(uint64_t page) {
  return {.levels = 2, .bits_per_level = (48U - std::countr_zero(page)) / 2, .leaf_entry_words = 1, .page = page};
}
// Only on x86-64, and so with its pages.
constexpr TreeShape kFor57Bits{.levels = 3, .bits_per_level = 15, .leaf_entry_words = 2, .page = kSmallestPage};

class TreeWalk {
 public:
  TreeWalk(const InspectedProcess& process, TreeShape shape, ReadingBuilder& reading)
      : process_(process), shape_(shape), reading_(reading) {}

  std::vector<MappedExtent> read(uint64_t root) && {
    const unsigned level = shape_.levels - 1;
    read_node(root, level, 0, kUserSpaceEnd / shape_.reach(level));
    return std::move(extents_);
  }

 private:
  uint64_t entry_words(unsigned level) const { return level == 0 ? shape_.leaf_entry_words : 1; }

  // NOLINTNEXTLINE(misc-no-recursion): the tree has at most three levels.
  void read_node(uint64_t node, unsigned level, uint64_t first_page, uint64_t entries) {
    const uint64_t step = entry_words(level), reach = shape_.reach(level);
    std::vector<uint64_t> words(entries * step);
    // Each round reads up to a page that cannot be read, and steps over it.
    for (uint64_t at = 0; at < words.size();) {
      at += process_.read_some(node + at * 8, &words[at], (words.size() - at) * 8) / 8;
      if (at == words.size()) break;
      add_unreadable(process_, "a part of its map of pages", node + at * 8, reading_);
      at += (kSmallestPage - (node + at * 8) % kSmallestPage) / 8;
    }
    for (uint64_t i = 0; i < entries; ++i) {
      const uint64_t word = words[i * step], page = first_page + i * reach;
      if (word == 0) continue;
      if (level == 0) {
        add_page(page, word);
      } else if (claim_node(word, level - 1)) {
        read_node(word, level - 1, page, uint64_t{1} << shape_.bits_per_level);
      } else {
        reading_.add_problem(fmt::format("jemalloc's map of pages is damaged at {:#x}.", node + i * 8));
      }
    }
  }

  // No memory is read as a node twice, which bounds the walk of a damaged tree.
  bool claim_node(uint64_t node, unsigned level) {
    const uint64_t size = entry_words(level) * 8 << shape_.bits_per_level;
    const MapsLine* mapping = find_mapping(process_.maps(), node);
    if (node % kCacheLine != 0 || mapping == nullptr || !mapping->is_writable) return false;
    const auto next = nodes_.upper_bound(node);
    if (next != nodes_.end() && next->second < node + size) return false;
    nodes_[node + size] = node;
    return true;
  }

  void add_page(uint64_t page, uint64_t entry) {
    // The bits above and below the address repeat some of the extent's fields.
    const uint64_t extent = entry & (kUserSpaceEnd - Extent::kAlignment);
    if (extent == 0) return;
    if (extents_.empty() || extents_.back().extent != extent) extents_.push_back({.extent = extent, .pages = {page}});
    extents_.back().pages.end = page + shape_.page;
  }

  const InspectedProcess& process_;
  const TreeShape shape_;
  ReadingBuilder& reading_;
  std::map<uint64_t, uint64_t> nodes_;  // the start of each, by its end
  std::vector<MappedExtent> extents_;
};

}  // namespace

// Trying the deeper shape on the other kind of tree costs little: it looks only at the first 32 entries of the root,
// which there stand for low addresses that are rarely in use.
bool is_for_wide_addresses(const InspectedProcess& process, const Build& build, uint64_t extent_map) {
  ReadingBuilder ignored(0, false);
  const MemoryCache memory = MemoryCache::for_pointers(process);
  const auto points_back = [&](const MappedExtent& mapped) {
    const std::optional<Extent> extent = memory.get<Extent>(mapped.extent);
    return extent && extent->start(build) == mapped.pages.start && extent->size(build) == mapped.pages.size();
  };
  return std::ranges::any_of(TreeWalk(process, kFor57Bits, ignored).read(extent_map + kExtentMapRoot), points_back);
}

std::vector<MappedExtent> read_extent_map(const InspectedProcess& process, const Roots& roots,
                                          ReadingBuilder& reading) {
  const uint64_t root = roots.extent_map + kExtentMapRoot;
  return TreeWalk(process, roots.has_wide_addresses ? kFor57Bits : shape_for_48_bits(roots.build.page), reading)
      .read(root);
}

}  // namespace mprofiler::tracer::jemalloc
