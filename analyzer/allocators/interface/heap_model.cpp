#include "analyzer/allocators/interface/heap_model.h"

namespace mprofiler::analyzer {

// Allocators return a large block at once or after a delay. The next sample shows whether they did.
void HeapModel::on_release(Block& freed, ThreadId /*thread*/, const PageSample* next, ModelledHeap heap) {
  constexpr uint64_t kSmallestReturned = 16 * kSmallestPage;
  const Range inner = freed.extent().whole_pages();
  if (freed.call != Call::realloc && inner.size() >= kSmallestReturned && next != nullptr) {
    heap.pages.drop_as_in(*next, inner, heap.blocks);
  }
}

// A huge page that holds a block is heap, even where no block ever lay.
void HeapModel::on_sample(const PageSample& sample, ModelledHeap heap) {
  if (sample.huge == 0 || !heap.pages.try_spend(heap.pages.space().run_count())) return;
  for (const Range run : heap.pages.space().runs()) {
    for (const uint64_t edge : {run.start, run.end - 1}) {
      const Range page{edge & -huge_page_size(), (edge | (huge_page_size() - 1)) + 1};
      if (sample.resident.run_at(page.start).end >= page.end) heap.pages.add_space(page);
    }
  }
}

// Calls only show pages on which a block has lain, and not which of them the allocator has given up or put to other
// use.
void HeapModel::on_reading(const Reading& reading, const Trace& /*trace*/, ModelledHeap heap) {
  if (!heap.pages.try_spend(heap.pages.space().run_count() + reading.regions.size())) return;
  RangeSet space;
  for (const Region& region : reading.regions) {
    if (region.kind == Region::Kind::allocator) space.add(region.range);
  }
  if (space.bytes() == 0) return;
  reading.metadata.for_each(kAllAddresses, [&](Range run) { space.remove(run.whole_pages()); });
  for (const Range run : heap.pages.space().runs()) {
    for (const Range gone : missing_from(space, run)) heap.pages.remove_unused_space(gone, heap.blocks);
  }
  space.for_each(kAllAddresses, [&](Range run) { heap.pages.add_space(run); });
  on_sample(*reading.sample, heap);
}

void HeapModel::describe(HeapLayout& layout) const {
  layout.space.for_each(kAllAddresses, [&](Range run) { layout.regions.push_back({.range = run}); });
}

}  // namespace mprofiler::analyzer
