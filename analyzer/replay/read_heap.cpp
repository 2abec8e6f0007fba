#include "analyzer/replay/read_heap.h"

#include "analyzer/allocators/known_allocators.h"
#include "analyzer/replay/reading_loader.h"

namespace mprofiler::analyzer {
namespace {

void lend_stacks(const BlockMap& known, HeapLayout& layout) {
  known.for_each_live(kAllAddresses, [&](const Block& recorded) {
    Block* found = layout.blocks.find_for_writing(recorded.address);
    if (found == nullptr || !found->live() || found->usable != recorded.usable) return;
    layout.live_bytes -= recorded.slack;
    *found = recorded;
  });
}

}  // namespace

HeapLayout layout_of_reading(const Trace& trace, ProcessId process, const std::shared_ptr<const Reading>& reading,
                             const LiveBlocks& known) {
  HeapLayout layout{.process = process,
                    .blocks = load_blocks(trace, *reading, trace.first_thread_of(process)),
                    .mappings = known.mappings(),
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
  allocator_named(trace.process(process).allocator).complete_reading(layout);
  lend_stacks(known.heap(), layout);
  return layout;
}

}  // namespace mprofiler::analyzer
