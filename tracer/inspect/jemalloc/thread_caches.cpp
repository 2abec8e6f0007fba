#include "tracer/inspect/jemalloc/thread_caches.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>

#include "tracer/arch/arch.h"

namespace mprofiler::tracer::jemalloc {
namespace {

constexpr uint64_t kLargestCachedSize = 8 << 20;
// All stacks of a cache lie in one block, after this word.
constexpr uint64_t kStacksMark = 0x7a7a7a7a7a7a7a7a;

// The members of a ring that have their link at `link`. Empty unless the ring is whole. It ends, because each member
// must point back to the one before, so none but the first can be reached twice.
std::vector<uint64_t> ring_members(const Memory& memory, uint64_t first, uint64_t link) {
  std::vector<uint64_t> members;
  uint64_t member = first;
  do {
    members.push_back(member);
    const uint64_t next = memory.read<RingLink>(member + link).value_or(RingLink{}).next;
    if (next == 0 || memory.read<RingLink>(next + link).value_or(RingLink{}).previous != member) return {};
    member = next;
  } while (member != first);
  return members;
}

class CacheReader {
 public:
  CacheReader(const InspectedProcess& process, const Roots& roots, const Arenas& arenas, ReadingBuilder& reading)
      : process_(process),
        memory_(MemoryCache::for_pointers(process)),
        roots_(roots),
        arenas_(arenas),
        reading_(reading) {
    for (const InspectedThread& thread : process.threads()) tids_[thread.thread_pointer] = thread.tid;
  }

  ThreadCaches read() && {
    read_threads();
    // This adds the caches that the program has made with tcache.create.
    for (const auto& [index, arena] : arenas_) {
      if (arena.first_cache == 0) continue;
      const std::vector<uint64_t> caches = ring_members(memory_, arena.first_cache, 0);
      if (caches.empty())
        reading_.add_problem(fmt::format("The list of caches of jemalloc's arena {} is broken.", index));
      for (const uint64_t cache : caches) read_cache(cache, 0);
    }
    std::ranges::sort(found_.blocks, {}, &CachedBlock::address);
    std::ranges::sort(found_.stacks);
    return std::move(found_);
  }

 private:
  void read_threads() {
    absl::flat_hash_set<uint64_t> threads;
    for (const uint64_t list : roots_.thread_lists) {
      const uint64_t first = memory_.get<uint64_t>(list).value_or(0);
      if (threads.contains(first) || !is_thread_data(memory_, roots_, first)) continue;
      for (const uint64_t thread : ring_members(memory_, first, roots_.thread.link)) {
        if (threads.insert(thread).second) read_thread(thread);
      }
    }
    if (threads.empty()) {
      reading_.add_problem("jemalloc's list of threads cannot be followed, so cached blocks may count as in use.");
    }
  }

  // Static thread-local storage lies next to its thread's descriptor. That of a library which was loaded later may not.
  pid_t owner_of(uint64_t thread) const {
    auto owner = tids_.upper_bound(thread);
    if (kStorageFollowsDescriptor) owner = owner == tids_.begin() ? tids_.end() : std::prev(owner);
    const MapsLine* mapping = find_mapping(process_.maps(), thread);
    if (owner == tids_.end() || mapping == nullptr) return 0;
    return owner->first >= mapping->start && owner->first < mapping->end ? owner->second : 0;
  }

  void read_thread(uint64_t thread) {
    const pid_t tid = owner_of(thread);
    const uint64_t address = memory_.get<uint64_t>(thread + ThreadLayout::kArena).value_or(0);
    const auto arena = std::ranges::find(arenas_, address, [](const auto& entry) { return entry.second.address; });
    if (tid != 0 && arena != arenas_.end()) reading_.set_arena_of_thread(tid, arena->first);
    if (memory_.get<uint8_t>(thread + ThreadLayout::kHasCache) != 0) read_cache(thread + roots_.thread.cache, tid);
  }

  void read_cache(uint64_t cache, pid_t tid) {
    if (!caches_.insert(cache).second) return;
    const uint64_t stacks = memory_.get<uint64_t>(cache + roots_.thread.cache_stacks).value_or(0);
    const uint64_t bins = memory_.get<uint64_t>(cache + roots_.thread.cache_bins).value_or(0);
    const auto add_damage = [&] {
      reading_.add_problem(fmt::format("jemalloc's thread cache at {:#x} is damaged, or was being set up.", cache));
    };
    const std::optional<uint64_t> mark = memory_.get<uint64_t>(stacks);
    if (!mark && stacks != 0) return add_unreadable(process_, "a thread cache", stacks, reading_);
    if (mark != kStacksMark || memory_.get<uint64_t>(bins) != cache || !stacks_.insert(stacks).second)
      return add_damage();
    found_.stacks.push_back(stacks);

    uint64_t covered = stacks;
    for (uint32_t size_class = 0; roots_.sizes[size_class] <= kLargestCachedSize; ++size_class) {
      const uint64_t address = bins + 8 + size_class * sizeof(CacheBin);
      const std::optional<CacheBin> bin = memory_.get<CacheBin>(address);
      if (!bin) return add_unreadable(process_, "a thread cache", address, reading_);
      const uint16_t used = bin->empty - bin->top, room = bin->empty - bin->full;
      if (room == 0) break;  // this size and all larger ones are not cached
      if (used > room || used % 8 != 0 || bin->top < covered || bin->top - covered > UINT16_MAX) return add_damage();
      covered = bin->top + used;
      for (uint64_t slot = bin->top; slot < covered; slot += 8) {
        const std::optional<uint64_t> block = memory_.get<uint64_t>(slot);
        if (!block) return add_unreadable(process_, "a thread cache", slot, reading_);
        if (*block == 0) return add_damage();
        found_.blocks.push_back({.address = *block, .size_class = size_class, .tid = static_cast<uint32_t>(tid)});
      }
    }
  }

  const InspectedProcess& process_;
  const MemoryCache memory_;
  const Roots& roots_;
  const Arenas& arenas_;
  ReadingBuilder& reading_;
  std::map<uint64_t, pid_t> tids_;  // by thread pointer
  absl::flat_hash_set<uint64_t> caches_, stacks_;
  ThreadCaches found_;
};

}  // namespace

bool is_thread_data(const Memory& memory, const Roots& roots, uint64_t address) {
  const uint8_t state = memory.read<uint8_t>(address + roots.thread.state).value_or(UINT8_MAX);
  if (state > ThreadLayout::kLastListedState) return false;
  const uint64_t arena = memory.read<uint64_t>(address + ThreadLayout::kArena).value_or(0);
  if (arena != 0) return identify_arena(memory, roots.build, arena).value_or(ArenaEnd{}).extent_map == roots.extent_map;
  // A thread that has not allocated yet has no arena, and is known only by its link.
  const uint64_t next = memory.read<RingLink>(address + roots.thread.link).value_or(RingLink{}).next;
  return next != 0 && memory.read<RingLink>(next + roots.thread.link).value_or(RingLink{}).previous == address;
}

ThreadCaches read_thread_caches(const InspectedProcess& process, const Roots& roots, const Arenas& arenas,
                                ReadingBuilder& reading) {
  return CacheReader(process, roots, arenas, reading).read();
}

}  // namespace mprofiler::tracer::jemalloc
