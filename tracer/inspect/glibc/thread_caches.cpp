#include "tracer/inspect/glibc/thread_caches.h"

#include <fmt/core.h>

#include "tracer/arch/arch.h"
#include "tracer/inspect/glibc/mapped_blocks.h"
#include "tracer/inspect/interface/memory_cache.h"

namespace mprofiler::tracer::glibc {
namespace {

// The place of a thread-local variable is the one whose values, over all threads, are most like the variable's. 0 if
// there is none.
template <class Likeness>
int64_t find_thread_local(const MallocState& state, const Memory& memory, const std::vector<int64_t>& offsets,
                          const Likeness& likeness) {
  std::vector<uint64_t> votes(offsets.size());
  for (const InspectedThread& thread : state.process.threads()) {
    const uint64_t base = thread_register_of(memory, thread.thread_pointer);
    for (size_t index = 0; base != 0 && index < offsets.size(); ++index) {
      const uint64_t value = memory.read<uint64_t>(base + offsets[index]).value_or(0);
      if (value != 0) votes[index] += likeness(value);
    }
  }
  const auto best = std::ranges::max_element(votes);
  return best != votes.end() && *best != 0 ? offsets[best - votes.begin()] : 0;
}

}  // namespace

ThreadCaches::ThreadCaches(const MallocState& state) : state_(state), links_(state.malloc.layout) {
  for (const Arena& arena : state.arenas) {
    for (const Arena::Heap& heap : arena.heaps) heaps_by_end_[heap.pages.end] = {heap.pages, &arena};
  }
  const MemoryCache memory = MemoryCache::for_pointers(state.process);
  std::string cache;
  const std::vector<int64_t> offsets = thread_local_offsets(state.process, memory, state.malloc.thread_locals);
  const int64_t cache_offset = find_thread_local(state, memory, offsets, [&](uint64_t block) {
    const CacheShape* shape = read_cache(block, cache);
    return shape == nullptr ? 0 : counts_match_heads(cache.data(), *shape) ? 2 : 1;
  });
  const int64_t arena_offset =
      find_thread_local(state, memory, offsets, [&](uint64_t address) { return arena_at(address) != nullptr ? 1 : 0; });

  for (const InspectedThread& thread : state.process.threads()) {
    const uint64_t base = thread_register_of(memory, thread.thread_pointer);
    if (base == 0) continue;
    const auto variable = [&](int64_t offset) {
      return offset != 0 ? memory.read<uint64_t>(base + offset).value_or(0) : 0;
    };
    if (const Arena* arena = arena_at(variable(arena_offset))) {
      state.reading.set_arena_of_thread(thread.tid, arena->number);
    }
    read_cache_of(thread, variable(cache_offset));
  }
}

const CacheShape* ThreadCaches::shape_of(const Chunk& chunk) {
  for (const CacheShape& shape : kCacheShapes) {
    if (chunk.size() > shape.bytes() && chunk.size() <= shape.bytes() + kMostSlack) return &shape;
  }
  return nullptr;
}

ThreadCaches::Bin ThreadCaches::bin_of(const char* cache, const CacheShape& shape, size_t index) const {
  Bin bin;
  std::memcpy(&bin.count, cache + index * shape.count_bytes, shape.count_bytes);
  std::memcpy(&bin.first_block, cache + shape.bins * shape.count_bytes + index * 8, 8);
  if (shape.counts_free_slots) bin.count = state_.parameters.tcache_count - bin.count;
  return bin;
}

bool ThreadCaches::counts_match_heads(const char* cache, const CacheShape& shape) const {
  for (size_t index = 0; index < shape.bins; ++index) {
    const Bin bin = bin_of(cache, shape, index);
    if (bin.count > state_.parameters.tcache_count || (bin.count == 0) != (bin.first_block == 0)) return false;
  }
  return true;
}

// Each list counts up to its first fault.
ThreadCaches::Contents ThreadCaches::follow_lists(const char* cache, const CacheShape& shape) {
  constexpr uint64_t kLargestSmallChunk = kSmallestChunk + (CacheShape::kSmallBins - 1) * kAlignment;
  Contents contents;
  absl::flat_hash_set<uint64_t> seen;
  for (size_t index = 0; index < shape.bins; ++index) {
    auto [left, block] = bin_of(cache, shape, index);
    for (; left > 0 && block != 0 && block % kAlignment == 0; --left) {
      const uint64_t address = block - kBlockOffset;
      const auto chunk = state_.process.read<Chunk>(address);
      if (!chunk || arena_of({address, *chunk}) == nullptr || cached_.contains(address)) break;
      const bool has_size_of_bin = index < CacheShape::kSmallBins ? chunk->size() == kSmallestChunk + index * kAlignment
                                                                  : chunk->size() > kLargestSmallChunk;
      if (!has_size_of_bin || !seen.insert(address).second) break;
      links_.learn_from(state_.process, address, kBlockOffset);
      contents.entries.push_back({address, *chunk});
      block = links_.next(address, *chunk);
    }
    if (left != 0 || block != 0) contents.is_sound = false;
  }
  return contents;
}

const CacheShape* ThreadCaches::read_cache(uint64_t block, std::string& cache) const {
  constexpr size_t kLargest = std::end(kCacheShapes)[-1].bytes();
  const auto chunk = block % kAlignment == 0 ? state_.process.read<Chunk>(block - kBlockOffset) : std::nullopt;
  if (!chunk) return nullptr;
  // With a very low threshold a cache has a page of its own, and then its size says nothing.
  const bool is_mapped =
      chunk->has(Chunk::kIsMapped) && chunk->size() <= page_size() && block % page_size() == kBlockOffset;
  const CacheShape* shape = shape_of(*chunk);
  if (shape == nullptr && !is_mapped) return nullptr;
  cache = state_.process.read_bytes(block, is_mapped ? kLargest : shape->bytes());
  if (!is_mapped) return cache.size() == shape->bytes() ? shape : nullptr;
  for (const CacheShape& any : kCacheShapes) {
    if (cache.size() == kLargest && counts_match_heads(cache.data(), any)) return &any;
  }
  return nullptr;
}

const Arena* ThreadCaches::arena_at(uint64_t address) const {
  if (address == state_.arenas[0].address) return state_.arenas.data();
  const auto heap = heaps_by_end_.upper_bound(address);
  return heap != heaps_by_end_.end() && heap->second.second->address == address ? heap->second.second : nullptr;
}

// Null if the chunk's flag and its address disagree.
const Arena* ThreadCaches::arena_of(const Entry& entry) const {
  const auto heap = heaps_by_end_.upper_bound(entry.address);
  const bool is_in_heap = heap != heaps_by_end_.end() && heap->second.first.contains(entry.address);
  if (is_in_heap != entry.chunk.has(Chunk::kInThreadArena)) return nullptr;
  return is_in_heap ? heap->second.second : state_.arenas.data();
}

void ThreadCaches::add_entries(const Contents& contents, pid_t tid) {
  using State = logformat::BlockKind::State;
  for (const Entry& entry : contents.entries) {
    logformat::BlockKind kind = entry.chunk.has(Chunk::kIsMapped)
                                    ? kind_of_mapped(entry.chunk.size(), State::cached, state_.malloc.layout)
                                    : arena_of(entry)->kind_of(entry.chunk.size(), State::cached);
    kind.tid = tid;
    state_.reading.add_blocks(entry.address + kBlockOffset, state_.reading.kind(kind));
    cached_.insert(entry.address);
  }
}

void ThreadCaches::read_cache_of(const InspectedThread& thread, uint64_t block) {
  // From 2.43 on, a thread without a cache points to a constant.
  if (block == 0 || state_.process.modules().at(block) != nullptr) return;
  std::string cache;
  const CacheShape* shape = read_cache(block, cache);
  if (shape != nullptr && !structures_.insert(block - kBlockOffset).second) return;
  const Contents contents = shape != nullptr ? follow_lists(cache.data(), *shape) : Contents{.is_sound = false};
  if (shape != nullptr) {
    state_.reading.add_metadata({block, block + shape->bytes()});
    state_.reading.set_cache_of_thread(thread.tid, {block, block + shape->bytes()});
  }
  add_entries(contents, thread.tid);
  if (!contents.is_sound) {
    state_.reading.add_problem(
        fmt::format("The cache of thread {} is damaged or cannot be read, so some freed blocks may count as in use. A "
                    "double free, or a write to a freed block, does that.",
                    thread.tid));
  }
}

bool ThreadCaches::recognize(uint64_t address, const Chunk& chunk, ChunkWindow& window) {
  const CacheShape* shape = shape_of(chunk);
  if (shape == nullptr) return false;
  if (is_cache_of_thread(address)) return true;
  const char* cache = window.bytes_at(address + kBlockOffset, shape->bytes());
  if (cache == nullptr || !counts_match_heads(cache, *shape)) return false;

  const ListLinks known_links = links_;
  const Contents contents = follow_lists(cache, *shape);
  // An empty one is like any block of zeros.
  if (!contents.is_sound || contents.entries.empty()) {
    links_ = known_links;
    return false;
  }
  state_.reading.add_metadata({address + kBlockOffset, address + kBlockOffset + shape->bytes()});
  add_entries(contents, 0);
  return true;
}

}  // namespace mprofiler::tracer::glibc
