#include "analyzer/replay/replayed_process.h"

#include <utility>

#include "analyzer/allocators/known_allocators.h"
#include "analyzer/layout/occupancy.h"
#include "analyzer/replay/read_heap.h"

namespace mprofiler::analyzer {
namespace {

// Most calls touch the pages that those just before them have touched, whose entries need no prefetching.
using RecentPages = std::array<uint16_t, 64>;

bool is_in_new_page(RecentPages& recent, uint64_t address) {
  const auto page = static_cast<uint16_t>(address / kSmallestPage);
  return std::exchange(recent[page % recent.size()], page) != page;
}

}  // namespace

ReplayedProcess::ReplayedProcess(const Trace& trace, ProcessId id)
    : trace_(&trace),
      id_(id),
      allocator_(&allocator_named(trace.process(id).allocator)),
      has_layout_(!trace.why_no_replay(id)),
      forked_(trace.process(id).origin == logformat::Process::Origin::fork),
      program_break_(trace.process(id).initial_break),
      live_(trace),
      objects_(trace, has_layout_),
      follows_objects_(!trace.leaves_out_objects()),
      model_(allocator_->new_model(trace.process(id))),
      samples_(trace, id) {}

ReplayedProcess ReplayedProcess::fork(ProcessId child) const {
  ReplayedProcess process = *this;
  process.id_ = child;
  process.forked_ = true;
  process.own_events_ = 0;
  process.sampled_at_.reset();
  process.read_at_.reset();
  process.reading_.reset();
  process.reallocating_ = {};
  process.last_realloc_ = {};
  process.live_.on_fork();
  process.clues_.on_fork();
  process.objects_.on_fork();
  process.model_->on_fork();
  process.samples_.on_fork(child);
  return process;
}

HeapLayout ReplayedProcess::layout() const {
  if (!has_layout_ && reading() != nullptr) {
    HeapLayout layout = layout_of_reading(*trace_, id_, reading_, live_, clues_);
    if (reading_->objects) layout.add_objects(objects_of_reading(*trace_, id_, reading_->objects, objects_));
    return layout;
  }
  HeapLayout layout{.process = id_,
                    .blocks = live_.heap(),
                    .mappings = live_.mappings(),
                    .origins = live_.origins(),
                    .live_bytes = live_.totals().bytes,
                    .live_blocks = live_.totals().blocks,
                    .is_whole = has_layout_,
                    .space = pages_.space(),
                    .resident = pages_.resident(),
                    .assumed = assumed_,
                    .history = {.growth = growth_.entries(), .displaced_blocks = live_.mismatches().displaced_blocks},
                    .sample = samples_.last(),
                    .at_sample = at_sample(),
                    .measured = is_measured(),
                    .reading = reading() != nullptr ? reading_ : nullptr};
  model_->describe(layout);
  pages_.mapped().for_each(kAllAddresses, [&](Range run) {
    for (const Range part : missing_from(pages_.space(), run)) layout.regions.push_back({part, Region::Kind::mapped});
  });
  std::ranges::sort(layout.regions, {}, [](const Region& region) { return region.range.start; });
  layout.add_objects(objects_.layout());
  return layout;
}

void ReplayedProcess::reload_samples(SampleStore& store) {
  if (has_layout_) samples_.reload(store);
  if (read_with_ && read_at_ == own_events_) reading_ = store.reading_with(*read_with_);
}

[[gnu::always_inline]] inline void ReplayedProcess::count_event(uint64_t index) {
  pages_.add_budget_for_event();
  growth_.tick(index, pages_.space().bytes());
}

inline uint64_t& ReplayedProcess::reallocated_by(ThreadId thread) {
  if (last_realloc_.thread != thread) {
    reallocating_[last_realloc_.thread] = last_realloc_.address;
    last_realloc_ = {thread, reallocating_[thread]};
  }
  return last_realloc_.address;
}

[[gnu::always_inline]] inline void ReplayedProcess::allocate(const Event& event, uint64_t index,
                                                             std::vector<Block>& released) {
  beyond_peak_ = {};
  model_->on_allocate(event, index, modelled());
  const Block block = block_from(event);
  if (block.placement != Placement::mapped && pages_.is_resident_space(block.extent()) && live_.try_add(block)) {
    pages_.occupy_resident(block.extent());
  } else {
    allocate_anywhere(event, released);
  }
  if (event.call == Call::realloc) finish_realloc(event);
}

void ReplayedProcess::allocate_anywhere(const Event& event, std::vector<Block>& released) {
  const Block block = block_from(event);
  const bool in_space = block.placement != Placement::mapped;
  if (!in_space || !pages_.is_resident_space(block.extent())) place(block);
  if (in_space) pages_.occupy(block.extent());
  live_.add_anywhere(block, released);
  for (const Block& displaced : released) {
    if (displaced.placement != Placement::mapped) pages_.vacate(displaced.extent());
  }
}

[[gnu::always_inline]] inline void ReplayedProcess::release_in_arena(Block& block, const Event& event, uint64_t index) {
  const Range extent = block.extent();
  const auto lifetime = static_cast<float>(static_cast<int64_t>(event.time - block.time));
  block.state = Block::State::freed;
  block.freed_at = index;
  block.lifetime = lifetime;
  block.call = event.call;
  pages_.vacate(extent);
  if (event.call == Call::realloc) {
    reallocated_by(event.thread) = event.address;
  } else {
    model_->on_release(block, event.thread, samples_.next(), modelled());
  }
}

[[gnu::always_inline]] inline void ReplayedProcess::release(const Event& event, uint64_t index,
                                                            std::vector<Block>& released) {
  Block* block = live_.take(event.address);
  if (block == nullptr) return;
  if (!has_layout_ || block->placement == Placement::mapped) {
    live_.heap().erase({event.address, event.address + 1}, released);
    if (!has_layout_) return clues_.on_release(released.back(), event, index);
    model_->on_mapped_release(released.back(), event);
    pages_.remove_mapped(released.back().extent().touched_pages());
    pages_.drop(released.back().extent().touched_pages(), live_.heap());
    return;
  }

  released.emplace_back(*block);
  release_in_arena(*block, event, index);
}

size_t ReplayedProcess::apply_calls(std::span<const Event> events, uint64_t index, std::span<CallEffect> effects,
                                    std::vector<Block>& released) {
  // How many events ahead memory is asked for.
  constexpr size_t kLead = 8;
  const uint64_t object_waste = objects_.waste();
  const Event *const last = &events.back(), *event = events.data();
  ThreadId own_thread = event->thread;
  RecentPages recent_pages{};
  uint32_t cold_events = ~0U;  // a bit for each of the coming events, the furthest lowest
  for (CallEffect& effect : effects) {
    if (event->thread != own_thread && trace_->process_of(event->thread) != id_) break;
    own_thread = event->thread;
    if (last - event >= static_cast<ptrdiff_t>(4 * kLead)) {
      // The events were written on another core.
      __builtin_prefetch(event + 4 * kLead);
      cold_events = cold_events << 1 | (is_in_new_page(recent_pages, event[2 * kLead].address) ? 1 : 0);
      if ((cold_events & (1U | 1U << kLead)) != 0)
        live_.heap().prefetch(event[2 * kLead].address, event[kLead].address);
    }
    if (event->kind == EventKind::allocate && event->size < kMiB) {
      count_event(index);
      allocate(*event, index, released);
      if (!released.empty()) break;
    } else {
      Block* block = event->kind == EventKind::release ? live_.heap().find_for_writing(event->address) : nullptr;
      if (block == nullptr || !block->live() || block->placement == Placement::mapped || block->usable >= kMiB) break;
      count_event(index);
      live_.discount(effect.released = *block);
      release_in_arena(*block, *event, index);
    }
    effect.heap_bytes = live_.totals().bytes;
    effect.resident = pages_.resident().bytes();
    effect.waste = pages_.waste() + object_waste;
    ++event;
    ++index;
  }
  const size_t count = event - events.data();
  own_events_ += count + (released.empty() ? 0 : 1);
  return count;
}

void ReplayedProcess::apply(const Event& event, uint64_t index, SampleStore& store, std::vector<Block>& released) {
  own_events_ += comes_from_target(event.kind) ? 1 : 0;
  count_event(index);
  if (event.kind == EventKind::allocate && !has_layout_) return live_.add(block_from(event), released);
  if (event.kind == EventKind::allocate) return allocate(event, index, released);
  if (event.kind == EventKind::release) return release(event, index, released);
  if (!is_of_object(event.kind)) return apply_rare(event, index, store, released);
  if (follows_objects_) objects_.apply(event, index, {live_, pages_}, released);
}

void ReplayedProcess::apply_rare(const Event& event, uint64_t index, SampleStore& store, std::vector<Block>& released) {
  const EventKind kind = event.kind;
  if (kind == EventKind::pool_allocate || kind == EventKind::pool_release) return live_.change_pool(event, released);
  if (kind == EventKind::extra_allocate || kind == EventKind::extra_release) return clues_.on_extra_event(event, index);
  if (kind == EventKind::thread_create || kind == EventKind::shm_attach) return live_.add_origin(event);
  if (kind == EventKind::map || kind == EventKind::unmap) {
    const Range pages = live_.change_mappings(event, released).whole_pages();
    if (!has_layout_) return;
    objects_.on_unmap(pages, pages_);
    give_back(pages);
    if (kind == EventKind::map && samples_.next() != nullptr) pages_.touch_as_in(*samples_.next(), pages, live_.heap());
    return;
  }
  if (kind == EventKind::brk) program_break_ = event.address;
  if (kind == EventKind::residency && !has_layout_) return adopt_reading(event.size, store);
  if (!has_layout_) return;
  if (kind == EventKind::process_start) return samples_.start(store, pages_, live_.heap());
  if (kind == EventKind::residency) return adopt_sample(event.size, store);
  model_->on_other_event(event, index, modelled());
  if (kind == EventKind::brk && event.address <= event.size) lower_break(event);
}

void ReplayedProcess::finish_realloc(const Event& event) {
  const uint64_t old_address = std::exchange(reallocated_by(event.thread), 0);
  if (old_address == 0 || old_address == event.address) return;
  Block* old = live_.heap().find_for_writing(old_address);
  if (old == nullptr || old->live()) return;
  old->stack = event.stack;
  model_->on_release(*old, event.thread, samples_.next(), modelled());
}

// Programs write their small blocks. Whether one writes a large block shows in the next sample, unless the memory is
// gone by then.
void ReplayedProcess::place(const Block& block) {
  constexpr uint64_t kLargestSmallBlock = 2 * kSmallestPage;
  const Range pages = block.extent().touched_pages();
  if (pages.empty()) return;
  if (block.placement == Placement::mapped) {
    give_back(pages);
    pages_.add_mapped(pages);
  } else {
    pages_.add_space(pages);
  }

  const PageSample* next = block.usable > kLargestSmallBlock ? samples_.next() : nullptr;
  const bool next_shows_it = next != nullptr && model_->is_shown_by(*next, pages.start);
  const uint64_t shown_end =
      next_shows_it ? std::min(next->mapping_at(pages.start)->range.end, pages.end) : pages.start;
  if (next_shows_it) pages_.touch_as_in(*next, pages, live_.heap());
  if (shown_end == pages.end || (next_shows_it && next->mapping_at(shown_end) != nullptr)) return;
  if (block.usable > kLargestSmallBlock) return assume_written({shown_end, pages.end});
  pages_.touch(pages, live_.heap());
}

void ReplayedProcess::assume_written(Range pages) {
  const PeakLimits limits = samples_.peak_limits();
  for (const Range absent : missing_from(pages_.resident(), pages)) {
    const auto end_within = [&](uint64_t limit) {
      return absent.start + std::min(absent.size(), page_floor(minus_or_zero(limit, pages_.resident().bytes())));
    };
    const Range written{absent.start, end_within(limits.likely)};
    assumed_.remove(absent);
    assumed_.add({end_within(limits.proven), written.end});
    pages_.touch(written, live_.heap());
    if (written.end == absent.end) continue;
    beyond_peak_ = {written.end, pages.end};
    return;
  }
}

void ReplayedProcess::give_back(Range pages) {
  pages_.drop(pages, live_.heap());
  pages_.remove_space(pages, live_.heap());
}

void ReplayedProcess::lower_break(const Event& event) {
  // Another thread may have grown the heap again and placed a block there, just before this event was recorded.
  const uint64_t end = std::max(event.address, top_of_live(live_.heap(), {event.address, event.size}));
  std::vector<Block> none;
  live_.heap().erase({end + 1, event.size}, none);
  give_back({page_ceil(end), page_ceil(event.size)});
}

void ReplayedProcess::adopt_sample(uint32_t index, SampleStore& store) {
  const std::optional<PageSample> believed = samples_.advance(index, store, pages_, live_);
  if (!believed) return;
  sampled_at_ = own_events_;
  assumed_ = {};
  pages_.adopt(*believed, live_.heap());
  pages_.set_ceiling(samples_.peak_limits().most);
  model_->on_sample(*believed, modelled());
  objects_.on_sample(pages_);
  adopt_reading(index, store);
}

// As with samples, a record counts once.
void ReplayedProcess::adopt_reading(uint32_t sample, SampleStore& store) {
  // Where calls go unrecorded, a later sample is the only sign that time has passed.
  read_at_.reset();
  reading_.reset();
  if (trace_->samples()[sample].process != id_ || read_with_ >= sample) return;
  auto reading = store.reading_with(sample);
  if (!reading) return;
  read_with_ = sample;
  if (!has_layout_ && !reading->record.has_blocks_in_use) return;
  read_at_ = own_events_;
  reading_ = std::move(reading);
  if (has_unrecorded_past(*trace_, id_)) {
    clues_.on_late_reading(*reading_);
    if (reading_->objects) objects_.on_late_reading(*reading_->objects);
  }
  // The blocks of an allocator whose calls are not recorded would all count as free.
  if (has_layout_ && reading_->record.allocator == trace_->process(id_).allocator) {
    model_->on_reading(*reading_, *trace_, modelled());
  }
}

}  // namespace mprofiler::analyzer
