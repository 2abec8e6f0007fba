#include "analyzer/replay/read_heap.h"

#include "analyzer/allocators/known_allocators.h"
#include "analyzer/replay/reading_loader.h"
#include "analyzer/replay/stack_estimate.h"

namespace mprofiler::analyzer {
namespace {

// An aligned block can start inside the one that its allocator knows of.
void name_recorded_blocks(const BlockMap& known, HeapLayout& layout) {
  known.for_each_live(kAllAddresses, [&](const Block& recorded) {
    const Block* found = layout.blocks.find(recorded.address);
    if (found == nullptr) found = layout.blocks.before(recorded.address);
    if (found == nullptr || !found->live() || found->call != Call::none) return;
    if (recorded.address >= found->end() || recorded.size() > found->end() - recorded.address) return;
    Block named = recorded;
    named.address = found->address;
    named.usable = found->usable;
    named.placement = found->placement;
    named.slack = std::min<uint64_t>(found->usable - recorded.size(), UINT32_MAX);
    layout.live_bytes -= named.slack;
    *layout.blocks.find_for_writing(named.address) = named;
  });
}

// Whether the block lies in a hole of the heap. An arena's top has lost its holes, and what is left there misleads.
bool lies_in_hole(const Block& block, const HeapLayout& layout) {
  const auto region =
      std::ranges::upper_bound(layout.regions, block.address, {}, [](const Region& one) { return one.range.end; });
  if (region == layout.regions.end() || region->kind == Region::Kind::mapped) return false;
  if (block.usable == 0 || block.address < region->range.start || block.end() > region->range.end) return false;
  const Block* below = layout.blocks.before(block.end());
  if (below != nullptr && below->end() > block.address) return false;
  return !region->has_top || layout.blocks.last_in_use({block.address, region->range.end}) != nullptr;
}

// Freed blocks whose space is still free tell who left the holes.
void place_freed_blocks(const std::vector<Block>& newest_first, HeapLayout& layout) {
  std::vector<Block> none;
  for (Block freed : newest_first) {
    if (const Block* found = layout.blocks.find(freed.address)) {
      if (found->live() || found->call != Call::none || found->usable != freed.usable) continue;
      freed.state = found->state;
      *layout.blocks.find_for_writing(freed.address) = freed;
    } else if (lies_in_hole(freed, layout)) {
      layout.blocks.insert(freed, none);
    }
  }
}

}  // namespace

HeapLayout layout_of_reading(const Trace& trace, ProcessId process, const std::shared_ptr<const Reading>& reading,
                             const LiveBlocks& known, const StackClues& clues) {
  HeapLayout layout{.process = process,
                    .blocks = load_blocks(trace, *reading, trace.first_thread_of(process)),
                    .mappings = known.mappings(),
                    .origins = known.origins(),
                    .live_bytes = reading->live_bytes,
                    .live_blocks = reading->live_blocks,
                    .is_whole = true,
                    .regions = reading->regions,
                    .resident = reading->sample->resident,
                    .sample = reading->sample,
                    .at_sample = true,
                    .measured = !reading->is_of_core(),
                    .reading = reading,
                    .stacks_are_estimated = trace.quality().traces_allocations};
  for (const Region& region : layout.regions) {
    if (region.kind != Region::Kind::mapped) layout.space.add(region.range);
  }
  const bool is_of_objects = reading->record.allocator == pymalloc_allocator().facts.name;
  (is_of_objects ? pymalloc_allocator() : allocator_named(trace.process(process).allocator)).complete_reading(layout);
  name_recorded_blocks(known.heap(), layout);
  name_recorded_blocks(clues.extras(), layout);
  if (trace.quality().sampled) estimate_stacks(layout.blocks, clues, trace);
  place_freed_blocks(clues.freed(), layout);
  return layout;
}

ObjectLayout objects_of_reading(const Trace& trace, ProcessId process, const std::shared_ptr<const Reading>& objects,
                                const ObjectHeap& known) {
  const HeapLayout heap = layout_of_reading(trace, process, objects, known.live(), known.clues());
  ObjectLayout layout{.blocks = heap.blocks, .live_bytes = heap.live_bytes, .live_blocks = heap.live_blocks};
  // What could not be read is in no region.
  for (const Range arena : objects->slabs)
    heap.space.for_each(arena, [&](Range part) { layout.arenas.push_back(part); });
  return layout;
}

}  // namespace mprofiler::analyzer
