#include "tracer/inspect/glibc/structures.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <bit>

namespace mprofiler::tracer::glibc {
namespace {

// A thread's heap is aligned to its largest size. That is this, or in some releases four huge pages if they are used.
constexpr uint64_t kUsualHeapSpace = 64 << 20, kSmallestHeapSpace = 8 << 20;

struct HeapHeader {
  uint64_t arena = 0, previous = 0, size = 0, accessible_size = 0;
};

std::optional<HeapHeader> read_heap_header(const Memory& memory, uint64_t start, const Arena& arena, uint64_t space) {
  const auto header = memory.read<HeapHeader>(start);
  const bool is_sound = header && start % space == 0 && header->arena == arena.address && header->size != 0 &&
                        header->size % page_size() == 0 && header->size <= header->accessible_size &&
                        header->accessible_size <= space;
  return is_sound ? header : std::nullopt;
}

void read_heaps(const MallocState& state, Arena& arena) {
  const uint64_t header_size = state.malloc.layout.heap_header, top = arena.fields.top;
  uint64_t space = 4 * state.parameters.huge_page_size;
  if (space == 0 || !read_heap_header(state.process, top / space * space, arena, space)) space = kUsualHeapSpace;

  absl::flat_hash_set<uint64_t> seen;
  uint64_t bytes = 0;
  for (uint64_t start = top / space * space; start != 0 && seen.insert(start).second;) {
    const auto header = read_heap_header(state.process, start, arena, space);
    if (!header) break;
    const bool holds_arena = start + header_size == arena.address;
    const uint64_t headers_end = holds_arena ? arena.fields_at + sizeof arena.fields : start + header_size;
    arena.heaps.push_back({.pages = {start, start + header->size}, .first_chunk = round_up(headers_end, kAlignment)});
    bytes += header->size;
    start = header->previous;
  }
  if (bytes != arena.fields.system_bytes) {
    state.reading.add_problem(fmt::format("The heaps that were found of {} have {} bytes, but it counts {}.",
                                          arena.name(), bytes, arena.fields.system_bytes));
  }
}

}  // namespace

std::optional<Parameters> Parameters::read(const Memory& memory, uint64_t address, const Layout& layout) {
  struct Limits {
    uint64_t trim_threshold, top_pad, mmap_threshold, arena_test, arena_max;
  };
  struct Counts {
    int32_t mapped, mapped_limit;
    uint32_t most_mapped, has_fixed_thresholds;
  };
  struct Rest {
    uint64_t mapped_bytes, most_mapped_bytes, main_heap_start, cache_bins, largest_cached, tcache_count;
  };
  constexpr uint64_t kLargestCached = 8 << 20;

  const auto rest = memory.read<Rest>(address + layout.mapped_bytes_at);
  if (!rest || rest->cache_bins == 0 || rest->cache_bins > CacheShape::kSmallBins || rest->tcache_count > UINT16_MAX) {
    return std::nullopt;
  }
  // The largest cached size belongs to the last bin that is used, whether it is counted with its header or without.
  const uint64_t last_bin_size = kSmallestChunk + (rest->cache_bins - 1) * kAlignment;
  const uint64_t largest = rest->cache_bins == CacheShape::kSmallBins ? kLargestCached : last_bin_size + 1;
  if (rest->largest_cached + kSmallestChunk < last_bin_size || rest->largest_cached > largest) return std::nullopt;

  const auto limits = memory.read<Limits>(address);
  const auto counts = memory.read<Counts>(address + layout.mapped_count_at);
  const auto huge_page = layout.huge_page_size_at != 0 ? memory.read<uint64_t>(address + layout.huge_page_size_at) : 0;
  if (!limits || !counts || !huge_page || limits->arena_test == 0 || counts->mapped < 0 ||
      counts->has_fixed_thresholds > 1 || (counts->most_mapped == 0) != (rest->most_mapped_bytes == 0) ||
      (rest->mapped_bytes | rest->most_mapped_bytes) % (layout.overcounts_mapped_bytes ? kAlignment : page_size()) !=
          0 ||
      (*huge_page != 0 && (*huge_page <= page_size() || !std::has_single_bit(*huge_page)))) {
    return std::nullopt;
  }
  return Parameters{.trim_threshold = limits->trim_threshold,
                    .top_pad = limits->top_pad,
                    .mmap_threshold = limits->mmap_threshold,
                    .arena_max = limits->arena_max,
                    .tcache_count = rest->tcache_count,
                    .huge_page_size = *huge_page,
                    .mapped_count = static_cast<uint64_t>(counts->mapped),
                    .mapped_bytes = rest->mapped_bytes,
                    .main_heap_start = rest->main_heap_start,
                    .usual_values = (limits->arena_test == 8) + (counts->mapped_limit == 65536) +
                                    (rest->cache_bins == CacheShape::kSmallBins)};
}

std::optional<Arena> Arena::read(const Memory& memory, uint64_t address, const Layout& layout) {
  constexpr uint32_t kNotContiguous = 2;
  struct Start {
    uint32_t lock, flags;
    uint64_t has_fast_chunks;
    std::array<uint64_t, kFastBins> fast_bins;
  };
  Arena arena{.address = address, .fields_at = address + fields_offset(layout)};
  const auto start = memory.read<Start>(address);
  if (!start || !memory.read(arena.fields_at, &arena.fields, sizeof arena.fields)) return std::nullopt;
  arena.is_locked = start->lock != 0;
  arena.is_contiguous = (start->flags & kNotContiguous) == 0;
  if (layout.has_fast_bins) arena.fast_bins = start->fast_bins;
  return arena;
}

std::string Arena::name() const { return number == 0 ? "the main arena" : fmt::format("arena {}", number); }

bool is_place_of_thread_arena(uint64_t address, const Layout& layout) {
  return address % kSmallestHeapSpace == layout.heap_header;
}

bool is_thread_arena(const Memory& memory, uint64_t address, const Layout& layout) {
  return is_place_of_thread_arena(address, layout) && memory.read<uint64_t>(address - layout.heap_header) == address;
}

std::vector<Arena> read_arenas(const MallocState& state) {
  const Malloc& malloc = state.malloc;
  std::vector<Arena> arenas;
  absl::flat_hash_set<uint64_t> seen;
  uint64_t address = malloc.main_arena;
  do {
    auto arena = Arena::read(state.process, address, malloc.layout);
    if (!arena) {
      state.reading.add_problem(fmt::format("The arena at {:#x} and any older ones are left out: the memory there {}.",
                                            address, state.process.why_unreadable(address)));
      break;
    }
    if (!seen.insert(address).second || (!arenas.empty() && !is_thread_arena(state.process, address, malloc.layout))) {
      state.reading.add_problem(fmt::format("glibc's list of arenas is damaged where it leads to {:#x}.", address));
      break;
    }
    address = arena->fields.next;
    arenas.push_back(std::move(*arena));
  } while (address != malloc.main_arena);

  // A new arena is put just after the main one.
  if (!arenas.empty()) std::reverse(arenas.begin() + 1, arenas.end());
  for (uint32_t number = 1; number < arenas.size(); ++number) {
    arenas[number].number = number;
    read_heaps(state, arenas[number]);
  }
  return arenas;
}

}  // namespace mprofiler::tracer::glibc
