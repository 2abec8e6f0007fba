#include "tracer/inspect/glibc/remnant_reader.h"

#include <fmt/core.h>

#include <map>

#include "tracer/inspect/glibc/chunk.h"

namespace mprofiler::tracer::glibc {
namespace {

using logformat::Placement;

// Other data hardly ever passes for this many chunks in a row.
constexpr uint64_t kConvincingChunks = 16;

struct Remnant {
  AddressSpan pages;
  uint64_t first_chunk = 0;
  uint64_t arena = 0;  // its address; 0 for the main one
};

struct RemnantWalk {
  uint64_t chunks = 0;
  uint64_t reach = 0;  // the first chunk that is not known to be sound
  bool is_whole = false;
};

template <class VisitUsed>
RemnantWalk walk_remnant(ChunkWindow& window, const Remnant& heap, uint64_t most_chunks, const VisitUsed& visit) {
  RemnantWalk walk{.reach = heap.first_chunk};
  Chunk chunk, next;
  if (!window.read(walk.reach, chunk) || !chunk.has(Chunk::kFollowsUsed)) return walk;
  for (; walk.chunks < most_chunks; ++walk.chunks, walk.reach += chunk.size(), chunk = next) {
    const uint64_t size = chunk.size(), left = heap.pages.end - walk.reach;
    // The top, or the fence of a heap that is full.
    walk.is_whole = size == left || (left <= 3 * kAlignment && size + kAlignment == left);
    if (walk.is_whole || chunk.has(Chunk::kIsMapped | Chunk::kMisaligned) || size < kSmallestChunk || size > left)
      break;
    if (!window.read(walk.reach + size, next)) break;
    const bool is_used = next.has(Chunk::kFollowsUsed);
    if (is_used ? chunk.has(Chunk::kInThreadArena) != (heap.arena != 0) : next.previous_size != size) break;
    if (is_used) visit(walk.reach, size);
  }
  return walk;
}

bool is_convincing(ChunkWindow& window, const Remnant& heap) {
  const RemnantWalk walk = walk_remnant(window, heap, kConvincingChunks, [](uint64_t, uint64_t) {});
  return walk.chunks == kConvincingChunks || (walk.is_whole && walk.chunks > 0);
}

std::optional<Remnant> find_remnant_in(const InspectedProcess& process, const MapsLine& line) {
  constexpr uint64_t kHeapSpace = 64 << 20;
  struct Start {
    uint64_t arena, previous, size;
  };
  const auto start = process.read<Start>(line.start);
  if (!start) return std::nullopt;
  ChunkWindow window(process);
  if (start->arena == 0) {
    const Remnant heap{.pages = {line.start, line.end}, .first_chunk = line.start};
    return is_convincing(window, heap) ? std::optional(heap) : std::nullopt;
  }
  if (line.start % kHeapSpace != 0 || start->size % page_size() != 0 || start->size - 1 >= line.end - line.start) {
    return std::nullopt;
  }
  // The first chunk follows the heap's header and perhaps the arena, whose sizes depend on the version.
  Remnant heap{.pages = {line.start, line.start + start->size}, .arena = start->arena};
  for (heap.first_chunk = line.start + 2 * kAlignment; heap.first_chunk < line.start + page_size();
       heap.first_chunk += kAlignment) {
    if (is_convincing(window, heap)) return heap;
  }
  return std::nullopt;
}

// The kernel joins neighbouring mappings, and places each new one below the last.
void add_mapped_remnants(const InspectedProcess& process, const MapsLine& line, ReadingBuilder& reading) {
  for (uint64_t address = line.start; address < line.end;) {
    const Chunk chunk = process.read<Chunk>(address).value_or(Chunk());
    const uint64_t size = chunk.size();
    if (chunk.previous_size != 0 || chunk.head % page_size() != Chunk::kIsMapped || size - 1 >= line.end - address)
      return;
    reading.add_region({address, address + size}, {.placement = Placement::mapped});
    reading.add_blocks(address + kBlockOffset,
                       reading.kind({.usable = size - kBlockOffset, .stride = size, .placement = Placement::mapped}));
    address += size;
  }
}

bool may_hold_remnants(const MapsLine& line) { return line.inode == 0 && line.is_writable; }

class RemnantReader final : public HeapReader {
 public:
  explicit RemnantReader(std::vector<Remnant> heaps) : HeapReader({.allocator = "glibc"}), heaps_(std::move(heaps)) {}

  void read(const InspectedProcess& process, ReadingBuilder& reading) const override {
    reading.add_problem(
        "The variables of glibc's malloc are lost, so its heaps were found by their blocks' headers. Some may be "
        "missing, and freed blocks in thread caches and fast bins count as in use.");
    std::map<uint64_t, uint32_t> numbers = {{0, 0}};
    ChunkWindow window(process);
    for (const Remnant& heap : heaps_) {
      const uint32_t arena = numbers.try_emplace(heap.arena, numbers.size()).first->second;
      const Placement placement = arena == 0 ? Placement::main_arena : Placement::thread_arena;
      const RemnantWalk walk = walk_remnant(window, heap, UINT64_MAX, [&](uint64_t chunk, uint64_t size) {
        reading.add_blocks(chunk + kBlockOffset,
                           reading.kind({.usable = size - 8, .stride = size, .placement = placement, .arena = arena}));
      });
      reading.add_region(heap.pages, {.placement = placement, .arena = arena});
      reading.add_metadata({heap.pages.start, heap.first_chunk});
      if (walk.is_whole) continue;
      reading.add_unread({walk.reach, heap.pages.end},
                         fmt::format("The heap is cut off or damaged from {:#x} on.", walk.reach));
    }
    for (const MapsLine& line : process.maps()) {
      if (may_hold_remnants(line)) add_mapped_remnants(process, line, reading);
    }
  }

 private:
  std::vector<Remnant> heaps_;
};

}  // namespace

std::unique_ptr<HeapReader> find_remnants(const InspectedProcess& process) {
  std::vector<Remnant> heaps;
  for (const MapsLine& line : process.maps()) {
    if (const auto heap = may_hold_remnants(line) ? find_remnant_in(process, line) : std::nullopt)
      heaps.push_back(*heap);
  }
  return heaps.empty() ? nullptr : std::make_unique<RemnantReader>(std::move(heaps));
}

}  // namespace mprofiler::tracer::glibc
