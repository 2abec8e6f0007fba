#include "tracer/inspect/mimalloc/mimalloc_reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "tracer/arch/arch.h"
#include "tracer/inspect/mimalloc/heaps.h"

namespace mprofiler::tracer::mimalloc {
namespace {

using State = logformat::BlockKind::State;

// Those that decide how much memory it keeps, by their numbers.
constexpr std::pair<uint32_t, const char*> kSettings[] = {{3, "eager_commit"},
                                                          {11, "page_reset"},
                                                          {12, "abandoned_page_decommit"},
                                                          {14, "eager_commit_delay"},
                                                          {15, "decommit_delay"},
                                                          {21, "max_segment_reclaim"},
                                                          {22, "allow_decommit"},
                                                          {23, "segment_decommit_delay"},
                                                          {24, "decommit_extend_delay"}};

// Who allocates from a segment. Each thread's segments count as an arena, and those of ended threads as one more.
struct Owner {
  uint32_t arena = 0, tid = 0;
  bool is_main = false, has_ended = false;
};

// By SegmentHeader::thread. The main thread's arena is 0, and the others follow in the order of the threads.
absl::flat_hash_map<uint64_t, Owner> number_owners(const InspectedProcess& process, uint64_t main_thread,
                                                   std::span<const Segment> segments, ReadingBuilder& reading) {
  absl::flat_hash_map<uint64_t, Owner> owners{{main_thread, {.is_main = true}}};
  for (const Segment& segment : segments) owners.try_emplace(segment.header.thread);
  uint32_t last = 0;
  for (const InspectedThread& thread : process.threads()) {
    const uint64_t id = process.read<uint64_t>(thread_register_of(process, thread.thread_pointer)).value_or(0);
    const auto owner = owners.find(id);
    if (id == 0 || owner == owners.end()) continue;
    if (!owner->second.is_main) owner->second.arena = ++last;
    owner->second.tid = thread.tid;
    reading.set_arena_of_thread(thread.tid, owner->second.arena);
  }
  for (const Segment& segment : segments) {
    Owner& owner = owners[segment.header.thread];
    if (!owner.is_main && owner.arena == 0 && segment.header.used_pages != 0) owner.arena = ++last;
    owner.has_ended = segment.header.thread == 0;
  }
  return owners;
}

class SegmentWalk {
 public:
  SegmentWalk(const InspectedProcess& process, std::vector<uint64_t> delayed_frees, ReadingBuilder& reading)
      : reading_(reading), lists_(process), delayed_frees_(std::move(delayed_frees)) {}

  // The free runs are what mi_collect(true) returns when the main thread calls it. It leaves the segments of other
  // living threads alone.
  void add(const Segment& segment, const Owner& owner) {
    const SegmentHeader& header = segment.header;
    waiting_.clear();
    uint64_t empty_slabs = 0;
    for (const Slab& slab : segment.slabs) {
      if (add_slab(segment, slab, owner) == 0) ++empty_slabs;
    }

    // A segment in memory that was reserved at the start is pinned there.
    const bool can_unmap = header.place_in_reserve == 0 || header.is_pinned == 0;
    const bool is_collected = owner.is_main || owner.has_ended;
    const bool is_empty = empty_slabs == header.used_pages;
    if (is_collected && is_empty && can_unmap) {
      reading_.add_region(segment.span, {.arena = segment.slabs.empty() ? 0 : owner.arena});
      return reading_.add_free_run(segment.span);
    }

    const uint64_t body = segment.span.start + header.header_slices * kSliceBytes;
    reading_.add_metadata({segment.span.start, body});
    reading_.add_region({body, segment.span.end}, {.arena = segment.slabs.empty() ? 0 : owner.arena});
    for (const Slab& slab : segment.slabs) {
      if (slab.page.reserved > 1) reading_.add_slab(slab.pages);
    }
    for (const auto& [block, kind] : waiting_) reading_.add_blocks(block, kind);
    // The call does not return free slices itself. Those that are due go only if it frees something in their segment,
    // or takes the segment over.
    if (is_collected && header.allows_decommit != 0 && (owner.has_ended || empty_slabs != 0)) add_due_slices(segment);
  }

 private:
  void add_due_slices(const Segment& segment) {
    for (uint64_t index = 0; index < segment.header.page_entries; ++index) {
      const uint64_t start = segment.span.start + index * kSliceBytes;
      if ((segment.header.to_decommit[index / 64] >> index % 64 & 1) == 0) continue;
      reading_.add_free_run({start, start + kSliceBytes});
    }
  }

  std::nullopt_t lose(const Slab& slab, std::string_view fault) {
    reading_.add_unread(slab.pages,
                        fmt::format("In mimalloc's page at {:#x}, a list of free blocks {}.", slab.pages.start, fault));
    return std::nullopt;
  }

  // Adds the blocks in use, and notes those that wait for the owner. Returns how many are in use.
  std::optional<uint64_t> add_slab(const Segment& segment, const Slab& slab, const Owner& owner) {
    const Page& page = slab.page;
    const uint64_t remote = page.remote_frees & ~Page::kStateBits;
    const uint64_t listed = page.capacity - page.used;
    if ((page.remote_frees & Page::kStateBits) == Page::kIsBeingFreed) return lose(slab, "is being changed");

    // Nothing counts the remote frees, so all slots may be among them.
    const bool wants_slots = reading_.wants_blocks_in_use();
    const uint64_t links = (wants_slots ? listed : 0) + (remote != 0 ? page.used : 0);
    if (slab.slots.is_worth_loading(links) && page.capacity > 1) lists_.load(slab.slots.span());
    lists_.begin(slab.slots);
    if (wants_slots) {
      const auto free = lists_.follow(page.free_list);
      const auto local = free ? lists_.follow(page.local_frees) : std::nullopt;
      if (!local) return lose(slab, lists_.fault());
      if (*free + *local != listed) return lose(slab, "does not have the length that is noted for it");
    }
    freed_.clear();
    if (!lists_.follow(remote, &freed_)) return lose(slab, lists_.fault());
    for (auto block = std::ranges::lower_bound(delayed_frees_, slab.pages.start);
         block != delayed_frees_.end() && *block < slab.pages.end; ++block) {
      if (!lists_.mark(*block)) return lose(slab, lists_.fault());
      freed_.push_back(*block);
    }
    if (freed_.size() > page.used) return lose(slab, "is longer than the page allows");

    if (!freed_.empty()) {
      const auto kind = reading_.kind({.usable = slab.slots.size,
                                       .state = owner.has_ended ? State::deferred : State::cached,
                                       .arena = owner.arena,
                                       .tid = owner.tid});
      std::ranges::sort(freed_);
      for (const uint64_t block : freed_) waiting_.emplace_back(block, kind);
    }
    const uint64_t in_use = page.used - freed_.size();
    if (in_use != 0 && wants_slots) add_blocks_in_use(segment, slab, owner);
    return in_use;
  }

  void add_blocks_in_use(const Segment& segment, const Slab& slab, const Owner& owner) {
    const uint64_t aligned = segment.span.start + segment.header.aligned_offset;
    if (segment.header.is_huge != 0 && slab.pages.contains(aligned)) {
      return reading_.add_blocks(aligned, reading_.kind({.usable = slab.pages.end - aligned, .arena = owner.arena}));
    }
    lists_.add_unmarked(reading_, reading_.kind({.usable = slab.slots.size, .arena = owner.arena}));
  }

  ReadingBuilder& reading_;
  SlabLists lists_;
  std::vector<uint64_t> delayed_frees_;
  // The blocks that other threads have freed: of one slab, and of one segment.
  std::vector<uint64_t> freed_;
  std::vector<std::pair<uint64_t, ReadingBuilder::Kind>> waiting_;
};

}  // namespace

void Reader::read(const InspectedProcess& process, ReadingBuilder& reading) const {
  for (const auto& [number, name] : kSettings) {
    const auto option = process.read<Option>(variables_.options + number * sizeof(Option));
    if (option && option->number == number) reading.add_setting(name, std::to_string(option->value));
  }

  Heap main{};
  const size_t readable = process.read_some(variables_.main_heap, &main, sizeof main);
  if (readable != sizeof main) {
    return reading.add_problem(fmt::format("mimalloc's main heap {}, so its segments cannot be found.",
                                           process.why_unreadable(variables_.main_heap + readable)));
  }
  const std::vector<Segment> segments = read_segments(process, main.cookie, reading);
  const auto owners = number_owners(process, main.thread, segments, reading);
  SegmentWalk walk(process, read_heaps(process, variables_.main_heap, segments, reading), reading);
  for (const Segment& segment : segments) walk.add(segment, owners.at(segment.header.thread));
}

}  // namespace mprofiler::tracer::mimalloc
