#include "tracer/inspect/glibc/glibc_reader.h"

#include <fmt/core.h>

#include "tracer/inspect/glibc/main_segments.h"
#include "tracer/inspect/glibc/mapped_blocks.h"

namespace mprofiler::tracer::glibc {
namespace {

void add_settings(const Parameters& parameters, const Layout& layout, ReadingBuilder& reading) {
  reading.add_setting("arena_max", std::to_string(parameters.arena_max));
  reading.add_setting("mmap_threshold", std::to_string(parameters.mmap_threshold));
  if (!layout.has_fast_bins) reading.add_setting("mxfast", "0");
  reading.add_setting("tcache_count", std::to_string(parameters.tcache_count));
  reading.add_setting("top_pad", std::to_string(parameters.top_pad));
  reading.add_setting("trim_threshold", std::to_string(parameters.trim_threshold));
}

UnclaimedMemory memory_outside_heaps(const MallocState& state) {
  UnclaimedMemory unclaimed(state.process);
  const uint64_t start = state.parameters.main_heap_start;
  if (state.arenas[0].is_contiguous) unclaimed.claim({start, start + state.arenas[0].fields.system_bytes});
  for (const Arena& arena : state.arenas) {
    for (const Arena::Heap& heap : arena.heaps) unclaimed.claim(heap.pages);
  }
  return unclaimed;
}

void add_mapped_blocks(const MallocState& state, const ThreadCaches& caches, UnclaimedMemory& unclaimed) {
  for (const MappedBlock& block : find_mapped_blocks(state, unclaimed)) {
    unclaimed.claim(block.mapping);
    state.reading.add_region(block.mapping, {.placement = logformat::Placement::mapped});
    if (caches.is_cache_of_thread(block.chunk)) continue;
    const auto kind = kind_of_mapped(block.chunk_size, logformat::BlockKind::State::in_use, state.malloc.layout);
    state.reading.add_blocks(block.chunk + kBlockOffset, state.reading.kind(kind));
  }
}

// Returns whether all of them were walked.
bool read_thread_heaps(const MallocState& state, const Arena& arena, ArenaWalk& walk) {
  uint64_t bytes = 0;
  for (const Arena::Heap& heap : arena.heaps) {
    const bool has_top = &heap == arena.heaps.data();
    state.reading.add_region(heap.pages, {.placement = arena.placement(), .has_top = has_top, .arena = arena.number});
    state.reading.add_metadata({heap.pages.start, heap.first_chunk});
    if (!walk.is_needed()) continue;
    bytes += heap.pages.size();
    if (walk.walk({heap.first_chunk, heap.pages.end}).is_top != has_top) {
      state.reading.add_problem(fmt::format("The top of {} is not at the end of its last heap.", arena.name()));
    }
  }
  return bytes == arena.fields.system_bytes;
}

}  // namespace

void GlibcReader::read(const InspectedProcess& process, ReadingBuilder& reading) const {
  const auto parameters = Parameters::read(process, malloc_.parameters, malloc_.layout);
  if (!parameters) {
    return reading.add_problem(
        fmt::format("The parameters of glibc's malloc, at {:#x}, are damaged or cannot be read.", malloc_.parameters));
  }
  add_settings(*parameters, malloc_.layout, reading);
  MallocState state{.process = process, .reading = reading, .malloc = malloc_, .parameters = *parameters};
  state.arenas = read_arenas(state);
  if (state.arenas.empty()) return;

  ThreadCaches caches(state);
  UnclaimedMemory unclaimed = memory_outside_heaps(state);
  add_mapped_blocks(state, caches, unclaimed);
  for (const Arena& arena : state.arenas) {
    if (arena.is_locked) {
      reading.add_problem(fmt::format("The lock of {} is held: a call is under way in it.", arena.name()));
    }
    ArenaWalk walk(state, arena, caches);
    walk.finish(arena.number == 0 ? read_main_segments(state, walk, unclaimed) : read_thread_heaps(state, arena, walk));
  }
}

}  // namespace mprofiler::tracer::glibc
