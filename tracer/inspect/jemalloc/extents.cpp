#include "tracer/inspect/jemalloc/extents.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <span>

#include "tracer/inspect/jemalloc/extent_map.h"

namespace mprofiler::tracer::jemalloc {
namespace {

using BlockState = logformat::BlockKind::State;

class ExtentReader {
 public:
  ExtentReader(const InspectedProcess& process, const Roots& roots, const Arenas& arenas, const ThreadCaches& caches,
               ReadingBuilder& reading)
      : process_(process),
        memory_(process, 16, 2),
        roots_(roots),
        arenas_(arenas),
        caches_(caches),
        reading_(reading) {}

  void read() {
    std::vector<MappedExtent> extents = read_extent_map(process_, roots_, reading_);
    // In this order a few large reads fetch them all.
    std::ranges::sort(extents, {}, &MappedExtent::extent);
    for (const auto& [address, pages] : extents) {
      if (const std::optional<Extent> extent = memory_.get<Extent>(address)) {
        add_extent(address, *extent, pages);
      } else {
        add_unread(pages, "Some of jemalloc's records of its pages cannot be read: the memory there " +
                              process_.why_unreadable(address) + ".");
      }
    }
    add_retained();
    if (is_whole_) check_totals();
  }

 private:
  struct Retained {
    AddressSpan pages;
    uint32_t arena = 0;
  };

  void add_unread(AddressSpan pages, std::string why) {
    is_whole_ = false;
    reading_.add_unread(pages, std::move(why));
  }

  void add_unsound(AddressSpan pages, std::string_view fault) {
    add_unread(pages, fmt::format("jemalloc's record of the pages at {:#x} {}. It is damaged, or was being changed.",
                                  pages.start, fault));
  }

  void add_extent(uint64_t address, const Extent& extent, AddressSpan pages) {
    if (extent.start(roots_.build) != pages.start || extent.size(roots_.build) != pages.size())
      return add_unsound(pages, "names other pages");
    if (extent.state() > Extent::State::retained) return add_unsound(pages, "says neither used nor free");
    const auto arena = arenas_.find(extent.arena());
    if (arena == arenas_.end()) {
      return add_unread(pages, fmt::format("jemalloc's arena {} is damaged, or cannot be read.", extent.arena()));
    }
    if (address == arena->second.guard_reserve) return;  // it is called active, but has never been used
    if (extent.is_from_huge_page_allocator()) {
      reading_.add_problem("jemalloc runs with hpa:true. The free pages of that allocator are not read.");
      if (extent.size_class() == roots_.sizes.size()) return;  // it keeps some of them as active extents
    }
    counted_[extent.arena()].pages[static_cast<size_t>(extent.state())] += pages.size() / roots_.build.page;

    if (extent.state() == Extent::State::retained) {
      retained_.push_back({.pages = pages, .arena = extent.arena()});
    } else if (extent.state() != Extent::State::active) {
      reading_.add_region(pages, {.arena = extent.arena()});
      reading_.add_free_run(pages);
    } else if (extent.size_class() >= (extent.is_slab() ? roots_.slabs.size() : roots_.sizes.size())) {
      add_unsound(pages, "has no size class");
    } else if (extent.is_slab()) {
      add_slab(address, extent, pages);
    } else {
      add_large_block(extent, pages);
    }
  }

  void add_slab(uint64_t address, const Extent& slab, AddressSpan pages) {
    const SlabShape& shape = roots_.slabs[slab.size_class()];
    if (pages.size() != shape.slab_size) return add_unsound(pages, "does not fit its size class");
    std::vector<uint64_t>& used = used_slots_;
    used.resize((shape.slots + 63) / 64);
    if (!memory_.read(address + sizeof slab, used.data(), used.size() * 8)) return add_unsound(pages, "is cut off");
    uint32_t used_count = 0;
    for (uint32_t first = 0; first < shape.slots; first += 64) {
      used[first / 64] = ~used[first / 64] & UINT64_MAX >> (64 - std::min(64U, shape.slots - first));
      used_count += std::popcount(used[first / 64]);
    }
    if (used_count + slab.free_count(roots_.build) != shape.slots)
      return add_unsound(pages, "has a count that its bitmap denies");
    counted_[slab.arena()].used_slots += used_count;
    if (shape.slots == 1 && holds_cache_stacks(slab)) return reading_.add_metadata(pages);

    reading_.add_region(pages, {.arena = slab.arena()});
    reading_.add_slab(pages);
    for (const CachedBlock& block : cached_in(pages)) {
      const uint64_t slot = (block.address - pages.start) / shape.slot_size;
      if (block.address != pages.start + slot * shape.slot_size || slot >= shape.slots) continue;
      if ((used[slot / 64] >> slot % 64 & 1) != 0) add_cached(block, slab);
    }
    if (!reading_.wants_blocks_in_use()) return;
    const ReadingBuilder::Kind kind = kind_of(slab, BlockState::in_use, 0);
    for (uint32_t first = 0; first < shape.slots; first += 64) {
      // Adding its lowest bit to a word clears the lowest run of ones.
      for (uint64_t bits = used[first / 64]; bits != 0; bits &= bits + (bits & -bits)) {
        const int slot = std::countr_zero(bits);
        reading_.add_blocks(pages.start + (first + slot) * shape.slot_size, kind, std::countr_one(bits >> slot));
      }
    }
  }

  void add_large_block(const Extent& extent, AddressSpan pages) {
    // A small block that jemalloc's profiler samples gets the pages of a large one. Most builds add a page to each.
    const uint64_t usable = roots_.sizes[extent.size_class()], least = std::max(usable, roots_.build.smallest_large());
    if ((pages.size() != least && pages.size() != least + roots_.build.page) || extent.address + usable > pages.end) {
      return add_unsound(pages, "does not fit its size class");
    }
    if (holds_cache_stacks(extent)) return reading_.add_metadata(pages);
    reading_.add_region(pages, {.arena = extent.arena()});
    reading_.add_blocks(extent.address, kind_of(extent, BlockState::in_use, 0));
    for (const CachedBlock& block : cached_in(pages)) {
      if (block.address == extent.address) add_cached(block, extent);
    }
  }

  // They take whole pages, which with large pages is still a small size.
  bool holds_cache_stacks(const Extent& extent) const {
    return std::ranges::binary_search(caches_.stacks, extent.address);
  }

  ReadingBuilder::Kind kind_of(const Extent& extent, BlockState state, uint32_t tid) {
    return reading_.kind(
        {.usable = roots_.sizes[extent.size_class()], .state = state, .arena = extent.arena(), .tid = tid});
  }

  std::span<const CachedBlock> cached_in(AddressSpan pages) const {
    const auto first = std::ranges::lower_bound(caches_.blocks, pages.start, {}, &CachedBlock::address);
    return {first, std::find_if(first, caches_.blocks.end(),
                                [&](const CachedBlock& block) { return block.address >= pages.end; })};
  }

  void add_cached(const CachedBlock& block, const Extent& extent) {
    if (block.size_class != extent.size_class()) return;
    reading_.add_blocks(block.address, kind_of(extent, BlockState::cached, block.tid));
    ++cached_count_;
  }

  // jemalloc has returned these pages, or never used them. Some may be resident even so, as parts of huge pages.
  void add_retained() {
    // Asking about the pages in a gap this wide costs about as much as asking once more.
    constexpr uint64_t kWidestGap = 1 << 20;
    std::ranges::sort(retained_, {}, [](const Retained& extent) { return extent.pages.start; });
    for (auto first = retained_.begin(); first != retained_.end();) {
      auto end = first + 1;
      while (end != retained_.end() && end->pages.start - end[-1].pages.end <= kWidestGap) ++end;
      const std::vector<AddressSpan> written = process_.written_parts({first->pages.start, end[-1].pages.end});
      for (; first != end; ++first) {
        const AddressSpan pages = first->pages;
        for (auto part = std::ranges::upper_bound(written, pages.start, {}, &AddressSpan::end);
             part != written.end() && part->start < pages.end; ++part) {
          reading_.add_region({std::max(part->start, pages.start), std::min(part->end, pages.end)},
                              {.arena = first->arena});
        }
      }
    }
  }

  // This notices extents that the map has lost.
  void check_totals() {
    for (const auto& [index, arena] : arenas_) {
      const ArenaCounts& found = counted_[index];
      const bool slots_agree = arena.counts.used_slots == 0 || arena.counts.used_slots == found.used_slots;
      if (slots_agree && arena.counts.pages == found.pages) continue;
      reading_.add_problem(
          fmt::format("jemalloc's arena {} counts other {} than were found in it. It is damaged, or was being changed.",
                      index, slots_agree ? "pages" : "blocks"));
    }
    if (cached_count_ != caches_.blocks.size()) {
      reading_.add_problem(
          "A thread cache of jemalloc's holds blocks that are not allocated. It is damaged, or was being emptied.");
    }
  }

  const InspectedProcess& process_;
  const MemoryCache memory_;
  const Roots& roots_;
  const Arenas& arenas_;
  const ThreadCaches& caches_;
  ReadingBuilder& reading_;
  std::vector<Retained> retained_;
  std::vector<uint64_t> used_slots_;  // of the slab that is being read
  absl::flat_hash_map<uint32_t, ArenaCounts> counted_;
  size_t cached_count_ = 0;
  bool is_whole_ = true;
};

}  // namespace

void read_extents(const InspectedProcess& process, const Roots& roots, const Arenas& arenas, const ThreadCaches& caches,
                  ReadingBuilder& reading) {
  ExtentReader(process, roots, arenas, caches, reading).read();
}

}  // namespace mprofiler::tracer::jemalloc
