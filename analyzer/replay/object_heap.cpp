#include "analyzer/replay/object_heap.h"

#include <bit>

namespace mprofiler::analyzer {

void ObjectHeap::apply(Event event, uint64_t index, Surroundings around, std::vector<Block>& released) {
  event.kind = as_block_kind(event.kind);
  event.placement = Placement::unknown;
  if (event.kind == EventKind::allocate) return allocate(event, around, released);
  if (event.kind == EventKind::release) return release(event, index, released);
  clues_.on_extra_event(event, index);
}

void ObjectHeap::allocate(const Event& event, Surroundings around, std::vector<Block>& released) {
  Block block = block_from(event);
  if (!has_layout_) return live_.add(block, released);
  // An object that shrinks a little keeps its block.
  if (const Block* old = event.call == Call::realloc ? live_.heap().find(event.address) : nullptr;
      old != nullptr && !old->live() && old->call == Call::realloc && old->usable > block.usable &&
      4 * event.size > 3 * old->usable) {
    block.slack += old->usable - block.usable;
    block.usable = old->usable;
  }
  for (const uint64_t page : {page_floor(block.address), page_floor(minus_or_zero(block.end(), 1))}) {
    uint64_t& recent = touched_pages_[(page >> std::countr_zero(page_size())) % touched_pages_.size()];
    if (std::exchange(recent, page) != page) touch(page, around);
  }
  live_.add(block, released);
  used_ += block.usable;
  for (const Block& displaced : released) used_ -= displaced.usable;
}

void ObjectHeap::touch(uint64_t page, Surroundings around) {
  constexpr uint64_t kLargestArena = 2 * kMiB;
  const auto known = arenas_->upper_bound(page);
  if (known == arenas_->end() || known->second > page) {
    const Block* mapping = around.live.mappings().before(page + 1);
    if (mapping == nullptr || mapping->end() <= page || mapping->usable > kLargestArena) return;
    const Range arena = mapping->extent().touched_pages();
    on_unmap(arena, around.pages);
    arenas_.write()[arena.end] = arena.start;
    // A new mapping is taken to be as it will be at the next sample, but here the objects tell.
    around.pages.drop(arena, around.live.heap());
  }
  const uint64_t before = around.pages.resident().bytes();
  around.pages.touch({page, page + page_size()}, around.live.heap());
  resident_ += around.pages.resident().bytes() - before;
}

void ObjectHeap::release(const Event& event, uint64_t index, std::vector<Block>& released) {
  Block* block = live_.take(event.address);
  if (block == nullptr) return;
  if (!has_layout_) {
    live_.heap().erase({event.address, event.address + 1}, released);
    return clues_.on_release(released.back(), event, index);
  }
  released.emplace_back(*block);
  used_ -= block->usable;
  const auto lifetime = static_cast<float>(static_cast<int64_t>(event.time - block->time));
  block->state = Block::State::freed;
  block->freed_at = index;
  block->lifetime = lifetime;
  block->call = event.call;
}

void ObjectHeap::on_unmap(Range pages, const ResidencyEstimate& estimate) {
  for (auto found = arenas_->upper_bound(pages.start); found != arenas_->end() && found->second < pages.end;
       found = arenas_->upper_bound(pages.start)) {
    const Range arena{found->second, found->first};
    arenas_.write().erase(arena.end);
    resident_ = minus_or_zero(resident_, estimate.resident().bytes_in(arena));
    touched_pages_ = {};
    // The release of its last object is still to come.
    std::vector<Block> remaining, none;
    live_.heap().erase(arena, remaining);
    for (const Block& block : remaining) live_.heap().insert(block, none);
  }
}

void ObjectHeap::on_sample(const ResidencyEstimate& estimate) {
  if (arenas_->empty()) return;
  resident_ = 0;
  for (const auto& [end, start] : *arenas_) resident_ += estimate.resident().bytes_in({start, end});
  touched_pages_ = {};
}

ObjectLayout ObjectHeap::layout() const {
  ObjectLayout layout{.blocks = live_.heap(), .live_bytes = live_.totals().bytes, .live_blocks = live_.totals().blocks};
  for (const auto& [end, start] : *arenas_) layout.arenas.push_back({start, end});
  return layout;
}

}  // namespace mprofiler::analyzer
