#include "tracer/inspect/jemalloc/arenas.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>

namespace mprofiler::tracer::jemalloc {
namespace {

class ArenaReader {
 public:
  ArenaReader(const InspectedProcess& process, const Roots& roots, ReadingBuilder& reading)
      : process_(process), memory_(MemoryCache::for_pointers(process)), roots_(roots), reading_(reading) {}

  Arenas read() {
    Arenas arenas;
    for (const uint64_t table : roots_.arena_tables) {
      for (uint32_t index = 0; index < kMostArenas; ++index) {
        const uint64_t address = memory_.get<uint64_t>(table + uint64_t{8} * index).value_or(0);
        const std::optional<ArenaEnd> end = identify_arena(memory_, roots_.build, address);
        if (!end || end->index != index || end->extent_map != roots_.extent_map || arenas.contains(index)) continue;
        arenas[index] = read_arena(address, index);
        add_base(end->base, index);
      }
    }
    if (arenas.contains(0)) add_settings(arenas[0].address);
    return arenas;
  }

 private:
  template <class T>
  T field(uint64_t address) {
    const std::optional<T> value = memory_.get<T>(address);
    if (!value) add_unreadable(process_, "an arena", address, reading_);
    return value.value_or(T{});
  }

  Arena read_arena(uint64_t address, uint32_t index) {
    Arena arena{.address = address,
                .first_cache = field<uint64_t>(address + roots_.build.caches),
                .guard_reserve = field<uint64_t>(address + roots_.build.guard_reserve)};
    check_lock(address + roots_.build.large_lock, index);
    arena.counts.pages[0] = field<uint64_t>(address + roots_.build.active_pages);
    for (size_t i = 0; i < roots_.build.free_sets.size(); ++i) {
      const uint64_t set = address + roots_.build.free_sets[i];
      check_lock(set, index);
      arena.counts.pages[i + 1] =
          field<uint64_t>(set + roots_.build.set_pages) + field<uint64_t>(set + roots_.build.set_guarded_pages);
    }
    uint64_t bin = address + roots_.build.bins;
    for (const SlabShape& shape : roots_.slabs) {
      for (uint32_t shard = 0; shard < shape.shards; ++shard, bin += kBinSize) {
        check_lock(bin, index);
        arena.counts.used_slots += field<uint64_t>(bin + kBinUsedSlots);
      }
    }
    return arena;
  }

  // While a thread fills its cache from a bin, for one, the blocks are in neither and would seem to be in use.
  void check_lock(uint64_t lock, uint32_t index) {
    if (field<uint32_t>(lock + kMutexFutex) == 0) return;
    reading_.add_problem(fmt::format("A thread was changing jemalloc's arena {}, and held one of its locks.", index));
  }

  void add_base(uint64_t base, uint32_t index) {
    for (auto address = field<uint64_t>(base + kBaseBlocks); address != 0;) {
      const std::optional<BaseBlock> block = memory_.get<BaseBlock>(address);
      if (!block) return add_unreadable(process_, "a block of metadata", address, reading_);
      // The header goes on with an extent for the unused rest of the block, which ends where the block does.
      const auto rest = field<Extent>(address + sizeof(BaseBlock));
      if (block->size == 0 || (address | block->size) % roots_.build.page != 0 ||
          rest.address + rest.size_and_serial != address + block->size || !base_blocks_.insert(address).second) {
        return reading_.add_problem(fmt::format("The list of metadata of jemalloc's arena {} is damaged.", index));
      }
      reading_.add_metadata({address, address + block->size});
      address = block->next;
    }
  }

  // Those of the first arena stand for all. The arena for huge blocks has its own, which cannot be set.
  void add_settings(uint64_t arena) {
    reading_.add_setting("dirty_decay_ms", std::to_string(field<int64_t>(arena + roots_.build.dirty_decay)));
    reading_.add_setting("muzzy_decay_ms", std::to_string(field<int64_t>(arena + roots_.build.muzzy_decay)));
    // Nothing follows from the lack of such a thread, since a core does not hold the names of threads.
    if (std::ranges::count(process_.threads(), "jemalloc_bg_thd", &InspectedThread::name) > 0) {
      reading_.add_setting("background_thread", "true");
    }
  }

  const InspectedProcess& process_;
  const MemoryCache memory_;
  const Roots& roots_;
  ReadingBuilder& reading_;
  absl::flat_hash_set<uint64_t> base_blocks_;
};

}  // namespace

std::optional<ArenaEnd> identify_arena(const Memory& memory, const Build& build, uint64_t address) {
  if (address == 0 || address % kCacheLine != 0) return std::nullopt;
  const std::optional<ArenaEnd> end = memory.read<ArenaEnd>(address + build.bins - ArenaEnd::kBytes);
  if (!end || end->base == 0 || end->base != end->pages_base) return std::nullopt;
  // Each set of free extents names its state and its arena, which confirms the offsets all through the structure.
  uint32_t state = 0;
  for (const uint64_t set : build.free_sets) {
    const std::array<uint32_t, 2> expected = {++state, end->index};
    if (memory.read<std::array<uint32_t, 2>>(address + set + build.set_state()) != expected) return std::nullopt;
  }
  return end;
}

Arenas read_arenas(const InspectedProcess& process, const Roots& roots, ReadingBuilder& reading) {
  return ArenaReader(process, roots, reading).read();
}

void add_unreadable(const InspectedProcess& process, std::string_view what, uint64_t address, ReadingBuilder& reading) {
  reading.add_problem(fmt::format("jemalloc has {} at {:#x}, but the memory there {}.", what, page_floor(address),
                                  process.why_unreadable(address)));
}

}  // namespace mprofiler::tracer::jemalloc
