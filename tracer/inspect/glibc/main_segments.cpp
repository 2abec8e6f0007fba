#include "tracer/inspect/glibc/main_segments.h"

#include <fmt/core.h>

namespace mprofiler::tracer::glibc {
namespace {

class MainSegments {
 public:
  MainSegments(const MallocState& state, ArenaWalk& walk, UnclaimedMemory& unclaimed)
      : state_(state), arena_(state.arenas[0]), walk_(walk), unclaimed_(unclaimed) {}

  bool read_contiguous() {
    const uint64_t base = state_.parameters.main_heap_start;
    const AddressSpan heap{round_up(base, kAlignment), base + arena_.fields.system_bytes};
    if (!heap.contains(arena_.fields.top) || heap.end % page_size() != 0 ||
        find_mapping(state_.process.maps(), heap.end - 1) == nullptr) {
      state_.reading.add_problem(fmt::format("The main arena's top, at {:#x}, does not fit its size of {} bytes.",
                                             arena_.fields.top, arena_.fields.system_bytes));
      return false;
    }
    if (!walk_.is_needed()) {
      add_region(heap, true);
      return false;
    }
    walk_across_gaps(heap);
    return true;
  }

  bool read_scattered() {
    const uint64_t first = round_up(state_.parameters.main_heap_start, kAlignment);
    const MapsLine* mapping = find_mapping(state_.process.maps(), first);
    if (mapping != nullptr && mapping->name == "[heap]") walk_across_gaps({first, unclaimed_.end_from(first)});

    // The gaps count only as long as the arena was contiguous.
    const uint64_t expected = arena_.fields.system_bytes;
    const auto has_all = [&] { return has_top_ && bytes_ + gap_bytes_ + kAlignment > expected; };
    uint64_t page = 0;
    for (const AddressSpan part : unclaimed_.written_parts()) {
      for (page = std::max(page, part.start); page < part.end && !has_all();) {
        const AddressSpan bounds{page, unclaimed_.end_from(page)};
        const ArenaWalk::Trial trial = walk_.try_start(bounds, UINT64_MAX);
        page = trial.is_sound ? walk_segment(bounds).address : page_ceil(trial.reach + 1);
      }
    }
    if (has_all() && bytes_ <= expected) return true;
    state_.reading.add_problem(
        fmt::format("The parts that were found of the main arena have {} bytes, but it counts {}.", bytes_, expected));
    return false;
  }

 private:
  void add_region(AddressSpan span, bool has_top) {
    state_.reading.add_region(span, {.placement = logformat::Placement::main_arena, .has_top = has_top});
  }

  ArenaWalk::End walk_segment(AddressSpan bounds) {
    const ArenaWalk::End end = walk_.walk(bounds);
    add_region({bounds.start, end.address}, end.is_top);
    unclaimed_.claim({bounds.start, end.address});
    bytes_ += end.address - bounds.start;
    has_top_ |= end.is_top;
    return end;
  }

  void walk_across_gaps(AddressSpan heap) {
    while (heap.start < heap.end) {
      const ArenaWalk::End end = walk_segment(heap);
      if (end.is_top) return;
      heap.start = find_start_after_gap({end.address, heap.end});
      gap_bytes_ += heap.start < heap.end ? heap.start - end.address : 0;
    }
  }

  // Nothing records how much the program took for itself.
  uint64_t find_start_after_gap(AddressSpan rest) {
    // Other data hardly ever looks like so many chunks in a row.
    constexpr uint64_t kEnoughChunks = 8;
    ChunkWindow window(state_.process);
    for (uint64_t address = rest.start; address < rest.end;) {
      Chunk chunk;
      if (!window.read(address, chunk)) {
        state_.reading.add_unread({address, address + 1}, "A part of the main arena may be missing, where the memory " +
                                                              state_.process.why_unreadable(address) + ".");
        address = page_ceil(address + 1);
        continue;
      }
      const bool may_be_first = chunk.previous_size == 0 && chunk.head % kAlignment == Chunk::kFollowsUsed;
      if (address == arena_.fields.top ||
          (may_be_first && walk_.try_start({address, rest.end}, kEnoughChunks).is_sound)) {
        return address;
      }
      address += kAlignment;
    }
    return rest.end;
  }

  const MallocState& state_;
  const Arena& arena_;
  ArenaWalk& walk_;
  UnclaimedMemory& unclaimed_;
  uint64_t bytes_ = 0, gap_bytes_ = 0;
  bool has_top_ = false;
};

}  // namespace

bool read_main_segments(const MallocState& state, ArenaWalk& walk, UnclaimedMemory& unclaimed) {
  const Arena& arena = state.arenas[0];
  if (arena.fields.system_bytes == 0) return true;
  MainSegments segments(state, walk, unclaimed);
  return arena.is_contiguous ? segments.read_contiguous() : segments.read_scattered();
}

}  // namespace mprofiler::tracer::glibc
