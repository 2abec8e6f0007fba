#include "analyzer/allocators/glibc/glibc.h"
#include "analyzer/allocators/glibc/thread_cache.h"
#include "analyzer/allocators/glibc/thread_heaps.h"
#include "analyzer/layout/occupancy.h"

namespace mprofiler::analyzer {
namespace {

// Far more than the caches of any program hold, while a small trace can describe any number.
constexpr uint64_t kMostCachedBlocks = 1 << 22;

// The entry for a block that a reading found freed. glibc may have cut it from another, whose history it then takes.
// Null if the calls say that a live block lies there.
Block* claim_freed_block(uint64_t address, const logformat::BlockKind& kind, BlockMap& blocks) {
  if (blocks.last_live_in({address, address + kind.usable}) != nullptr) return nullptr;
  Block block;
  block.stack = kind.stack;
  if (const Block* earlier = blocks.before(address + 1); earlier != nullptr && earlier->end() > address) {
    if (earlier->live()) return nullptr;
    block = *earlier;
  }
  block.address = address;
  block.usable = kind.usable;
  block.placement = kind.placement;
  if (is_cache_structure(block)) block.call = Call::none;
  block.state = Block::State::freed;
  std::vector<Block> none;
  blocks.insert(block, none);
  return blocks.find_for_writing(address);
}

class GlibcModel : public HeapModel {
 public:
  GlibcModel(const logformat::Process& process, GlibcSettings settings)
      : brk_heap_{process.heap_start, process.initial_break},
        settings_(std::move(settings)),
        thread_heaps_(settings_.heap_size) {}

  std::unique_ptr<HeapModel> clone() const override { return std::make_unique<GlibcModel>(*this); }
  void serialize(Archive& archive) override {
    archive(brk_heap_, last_brk_growth_, settings_, thread_heaps_, threads_, thread_slots_, cached_elsewhere_);
  }

  void on_allocate(const Event& event, uint64_t index, ModelledHeap heap) override {
    ThreadState& thread = state_of(event.thread);
    thread.cache.on_allocate(event, heap.blocks);
    if (thread.cache_maker == StackId::none && !settings_.makes_cache_at_release) thread.cache_maker = event.stack;
    if (event.placement == Placement::thread_arena) {
      thread_heaps_.on_allocate(block_from(event), index, thread.heap, heap.pages);
    } else if (event.placement == Placement::mapped) {
      thread_heaps_.forget(block_from(event).extent().touched_pages(), heap.blocks, heap.pages);
    }
  }

  void on_release(Block& freed, ThreadId thread, const PageSample* /*next*/, ModelledHeap heap) override {
    ThreadState& state = state_of(thread);
    const bool cached = freed.usable <= settings_.largest_cached && state.cache.offer(freed, settings_.cache_depth);
    if (cached && state.cache_maker == StackId::none) state.cache_maker = freed.stack;
    return_to_arena(freed, cached, heap);
  }

  void on_mapped_release(const Block& block, const Event& release) override {
    settings_.on_mapped_release(block, release);
  }

  void on_other_event(const Event& event, uint64_t index, ModelledHeap heap) override {
    if (event.kind == EventKind::brk) move_break(event, index, heap.pages);
    if (event.kind == EventKind::trim) trim_arenas(heap);
    if (event.kind == EventKind::mallopt) settings_.apply_mallopt(static_cast<int64_t>(event.address), event.size);
    if (event.kind == EventKind::thread_end) flush_cache(event.thread, heap);
  }

  void on_fork() override {
    disown_caches();
    threads_ = std::vector<ThreadState>();
    thread_slots_ = {};
    recent_thread_.reset();
  }

  void on_sample(const PageSample& sample, ModelledHeap heap) override {
    thread_heaps_.adopt(sample, heap.blocks, heap.pages);
  }

  void on_reading(const Reading& reading, const Trace& trace, ModelledHeap heap) override {
    settings_.adopt(reading);
    restore_caches(reading, trace, heap);
    thread_heaps_.adopt(reading, heap.blocks, heap.pages);
    // Where the main arena cannot move the break, it maps memory, and no event shows that.
    for (const Region& region : reading.regions) {
      if (region.kind == Region::Kind::brk_heap) heap.pages.add_space(region.range);
    }
  }

  // glibc writes a header into the first page, so if that is gone, so is the block.
  bool is_shown_by(const PageSample& later, uint64_t page) const override { return later.resident.contains(page); }

  void describe(HeapLayout& layout) const override {
    layout.regions = regions_of(layout.space);
    layout.trim_limits = settings_.trim;
    layout.history.raises = settings_.raises;
  }

 private:
  struct ThreadState {
    ThreadCache cache;
    uint64_t heap = 0;  // the thread heap that it last allocated from
    // The block at whose allocation or release glibc allocated the cache itself, and where a reading found the cache.
    StackId cache_maker = StackId::none;
    uint64_t cache_address = 0;

    void serialize(auto& archive) { archive(cache, heap, cache_maker, cache_address); }
  };

  ThreadState& state_of(ThreadId thread) {
    if (recent_thread_ != thread) switch_thread(thread);
    return threads_[recent_slot_];
  }

  [[gnu::noinline]] void switch_thread(ThreadId thread) {
    const auto [entry, added] = thread_slots_.try_emplace(thread, threads_.size());
    if (added) threads_.emplace_back();
    recent_thread_ = thread;
    recent_slot_ = entry->second;
  }

  void return_to_arena(const Block& freed, bool cached, ModelledHeap heap) {
    if (freed.placement != Placement::thread_arena) return;
    const bool merges = !cached && freed.usable > settings_.trim.largest_fast_block;
    thread_heaps_.on_release(freed.extent(), merges, settings_.trim, heap.blocks, heap.pages);
  }

  void flush_cache(ThreadId thread, ModelledHeap heap) {
    ThreadState& state = state_of(thread);
    std::vector<uint64_t> addresses = state.cache.take_all();
    state.cache.close();
    if (state.cache_address != 0) addresses.push_back(std::exchange(state.cache_address, 0));
    for (const uint64_t address : addresses) mark_as_uncached(address, heap.blocks);
    for (const uint64_t address : addresses) {
      const Block* block = heap.blocks.find(address);
      if (block != nullptr && !block->live()) return_to_arena(*block, false, heap);
    }
  }

  void disown_caches() {
    for (ThreadState& thread : threads_) {
      const std::vector<uint64_t> addresses = thread.cache.take_all();
      cached_elsewhere_.insert(cached_elsewhere_.end(), addresses.begin(), addresses.end());
    }
  }

  void restore_caches(const Reading& reading, const Trace& trace, ModelledHeap heap) {
    const auto is_cached = [](const logformat::BlockKind& kind) {
      return kind.state == logformat::BlockKind::State::cached && kind.placement != Placement::unknown;
    };
    uint64_t work = threads_.size() + reading.record.threads.size() + reading.freed.size();
    for (const logformat::BlockKind& kind : reading.record.kinds) work += is_cached(kind) ? kind.blocks : 0;
    if (work > kMostCachedBlocks || !heap.pages.try_spend(work)) return;

    disown_caches();
    for (const uint64_t address : std::exchange(cached_elsewhere_, {})) mark_as_uncached(address, heap.blocks);
    // The kernel reuses ids, so the latest thread has it.
    absl::flat_hash_map<uint32_t, ThreadId> by_tid;
    for (const auto& [thread, slot] : thread_slots_) {
      ThreadId& latest = by_tid[trace.thread(thread).tid];
      latest = std::max(latest, thread);
    }
    for (const logformat::ReadThread& thread : reading.record.threads) {
      const auto owner = by_tid.find(thread.tid);
      if (owner == by_tid.end()) continue;
      ThreadState& state = state_of(owner->second);
      if (!add_cache_structure(reading, thread, state.cache_maker, heap.blocks)) continue;
      cached_elsewhere_.push_back(state.cache_address = thread.cache_address);
    }
    for (const Reading::Run& run : reading.freed) {
      const logformat::BlockKind& kind = reading.record.kinds[run.kind];
      const auto owner = by_tid.find(kind.tid);
      for (uint64_t index = 0; index < run.count && is_cached(kind); ++index) {
        Block* block = claim_freed_block(run.address + index * kind.stride, kind, heap.blocks);
        if (block == nullptr || (owner != by_tid.end() && state_of(owner->second).cache.restore(*block))) continue;
        block->state = Block::State::cached;
        cached_elsewhere_.push_back(block->address);
      }
    }
  }

  void move_break(const Event& event, uint64_t index, ResidencyEstimate& pages) {
    brk_heap_.end = event.address;
    if (event.address <= event.size) return;
    pages.add_space(Range{event.size, event.address}.touched_pages());
    last_brk_growth_ = index;
  }

  void trim_arenas(ModelledHeap heap) const {
    if (!heap.pages.try_spend(heap.blocks.page_count() + heap.pages.space().run_count())) return;
    for (const Region& region : regions_of(heap.pages.space())) {
      for (const Range pages : glibc_trimmable_pages(heap.blocks, region)) heap.pages.drop(pages, heap.blocks);
    }
  }

  std::vector<Region> regions_of(const RangeSet& space) const {
    std::vector<Region> regions;
    space.for_each(kAllAddresses, [&](Range run) {
      // Heaps that are full touch their neighbours.
      for (; !run.empty(); run.start = regions.back().range.end) regions.push_back(first_region_of(run));
    });
    return regions;
  }

  Region first_region_of(Range run) const {
    const auto& heaps = thread_heaps_.all();
    const auto heap = heaps.lower_bound(thread_heaps_.start_of(run.start));
    if (heap != heaps.end() && heap->first <= run.start) {
      const auto last = heap->second.next == 0 ? heap : heaps.find(heap->second.next);
      return {.range = {run.start, std::min(run.end, heap->first + thread_heaps_.heap_size())},
              .kind = Region::Kind::thread_heap,
              .arena = heap->second.arena,
              .has_top = heap->second.next == 0,
              .last_growth = (last == heaps.end() ? heap : last)->second.last_growth};
    }
    if (heap != heaps.end()) run.end = std::min(run.end, heap->first);
    const Range brk_pages = brk_heap_.touched_pages();
    if (run.within(brk_pages).empty()) return {.range = run};
    return {.range = run,
            .kind = Region::Kind::brk_heap,
            .has_top = run.end >= brk_pages.end,
            .last_growth = last_brk_growth_};
  }

  Range brk_heap_;
  uint64_t last_brk_growth_ = 0;
  GlibcSettings settings_;
  ThreadHeaps thread_heaps_;
  std::vector<ThreadState> threads_;
  absl::flat_hash_map<ThreadId, uint32_t> thread_slots_;
  std::vector<uint64_t> cached_elsewhere_;  // blocks that are marked as cached, but are in none of those caches
  std::optional<ThreadId> recent_thread_;
  uint32_t recent_slot_ = 0;
};

}  // namespace

std::unique_ptr<HeapModel> new_glibc_model(const logformat::Process& process, const GlibcSettings& settings) {
  return std::make_unique<GlibcModel>(process, settings);
}

std::vector<Range> glibc_trimmable_pages(const BlockMap& blocks, const Region& region) {
  // A free chunk keeps its header and links.
  constexpr uint64_t kChunkHeader = 40;
  std::vector<Range> pages;
  if (region.kind == Region::Kind::mapped) return pages;
  measure_occupancy(blocks, region.range, [&](Range gap) {
    const auto add_chunk = [&](Range chunk) {
      const bool is_top = region.has_top && chunk.end == region.range.end;
      if (is_top && region.kind == Region::Kind::thread_heap) return;
      const Range whole = Range{chunk.start + kChunkHeader, chunk.end}.whole_pages();
      if (!whole.empty()) pages.push_back(whole);
    };
    blocks.for_each_page(gap, [&](std::span<const Block> freed) {
      for (const Block& block : freed) {
        if (block.state != Block::State::cached) continue;
        add_chunk({gap.start, block.extent().start});
        gap.start = block.end();
      }
    });
    add_chunk(gap);
  });
  return pages;
}

}  // namespace mprofiler::analyzer
