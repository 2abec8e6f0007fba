#include "tracer/inspect/jemalloc/root_search.h"

#include <algorithm>

#include "tracer/inspect/jemalloc/arenas.h"
#include "tracer/inspect/jemalloc/extent_map.h"
#include "tracer/inspect/jemalloc/thread_caches.h"
#include "tracer/inspect/jemalloc/version.h"

namespace mprofiler::tracer::jemalloc {
namespace {

constexpr uint64_t kPieceSize = 64 << 10;
// The root of the extent map takes at least this much, so a module with less data holds no jemalloc.
constexpr uint64_t kLeastData = 256 << 10;
// Beyond this much data, it is quicker to look for jemalloc's messages among the constants first.
constexpr uint64_t kMuchData = 16 << 20;
// A linker keeps a library's variables together. These limits bound the search in a program with much data of its own.
constexpr size_t kNearPieces = 256, kNearPointers = 3 * kPieceSize / 8;
constexpr uint64_t kLargestSize = uint64_t{7} << 60;

struct Word {
  uint64_t address = 0, value = 0;
};

std::vector<AddressSpan> written_pieces(const InspectedProcess& process, const MappedModule& module) {
  std::vector<AddressSpan> pieces;
  for (const AddressSpan data : module.writable) {
    for (const AddressSpan part : process.written_parts({page_floor(data.start), data.end})) {
      for (uint64_t at = part.start; at < part.end; at += kPieceSize) {
        pieces.push_back({at, std::min(at + kPieceSize, part.end)});
      }
    }
  }
  return pieces;
}

std::vector<uint64_t> read_words(const Memory& memory, AddressSpan span) {
  std::vector<uint64_t> words(span.size() / 8);
  words.resize(memory.read_some(span.start, words.data(), words.size() * 8) / 8);
  return words;
}

// The words around `center` that are not zero, the nearest pieces first.
std::vector<Word> words_near(const InspectedProcess& process, const MappedModule& module, uint64_t center) {
  std::vector<AddressSpan> pieces = written_pieces(process, module);
  std::ranges::sort(pieces, {},
                    [&](AddressSpan piece) { return std::max(piece.start, center) - std::min(piece.end, center); });
  pieces.resize(std::min(pieces.size(), kNearPieces));
  std::vector<Word> words;
  for (const AddressSpan piece : pieces) {
    uint64_t address = piece.start;
    for (const uint64_t value : read_words(process, piece)) {
      if (value != 0) words.push_back({.address = address, .value = value});
      address += 8;
    }
  }
  return words;
}

// From 128 bytes on, every build has four classes for each doubling. The quantum decides on the smaller ones.
// `last` is the address of the largest. Empty if that is no such table.
std::vector<uint64_t> read_sizes(const Memory& memory, uint64_t last) {
  constexpr size_t kMostClasses = 255;
  std::vector<uint64_t> sizes = {kLargestSize};
  while (sizes.back() != 8) {
    const uint64_t above = sizes.back(), size = memory.read<uint64_t>(last - 8 * sizes.size()).value_or(0);
    if (size < 8 || size >= above || sizes.size() == kMostClasses) return {};
    if (size >= 128 && size != above - std::bit_floor(above - 1) / 4) return {};
    sizes.push_back(size);
  }
  std::ranges::reverse(sizes);
  return sizes;
}

std::vector<SlabShape> find_slab_shapes(const Memory& memory, const Build& build, const std::vector<Word>& words,
                                        const std::vector<uint64_t>& sizes) {
  const size_t count = std::ranges::lower_bound(sizes, build.smallest_large()) - sizes.begin();
  const auto is_sound = [&](const SlabShape& shape, uint64_t size) {
    constexpr uint32_t kMostShards = 64;
    return shape.slot_size == size && shape.slots > 0 && shape.slots <= build.most_slots() &&
           shape.slots == shape.slab_size / size && shape.bitmap_bits == shape.slots && shape.shards <= kMostShards;
  };
  for (const Word word : words) {
    if (word.value != sizes[0] || memory.read<uint64_t>(word.address + 8) != build.page) continue;
    std::vector<SlabShape> shapes;
    while (const auto shape = memory.read<SlabShape>(word.address + shapes.size() * build.slab_shape_size)) {
      if (!is_sound(*shape, sizes[shapes.size()])) break;
      shapes.push_back(*shape);
      if (shapes.size() == count) return shapes;
    }
  }
  return {};
}

// The first arena lies in the first block of the first base, and several variables point to that base.
void find_first_arena(const Memory& memory, const MappedModule& module, const std::vector<Word>& words, Roots& roots) {
  constexpr uint64_t kBlockAlignment = 2 << 20;
  std::vector<uint64_t> blocks;
  for (const Word word : words) {
    if (word.value % kBlockAlignment == roots.build.base_in_first_block)
      blocks.push_back(word.value - roots.build.base_in_first_block);
  }
  std::ranges::sort(blocks);
  for (const Word word : words) {
    const uint64_t block = word.value / kBlockAlignment * kBlockAlignment;
    if (word.address % kCacheLine != 0 || !std::ranges::binary_search(blocks, block)) continue;
    const std::optional<ArenaEnd> arena = identify_arena(memory, roots.build, word.value);
    if (!arena || arena->index != 0 || !module.extent.contains(arena->extent_map)) continue;
    if (memory.read<uint64_t>(arena->extent_map) != arena->base) continue;
    roots.extent_map = arena->extent_map;
    roots.arena_tables.push_back(word.address);
  }
}

void find_thread_lists(const InspectedProcess& process, const Memory& memory, const MappedModule& module,
                       const std::vector<Word>& words, Roots& roots) {
  size_t tried = 0;
  for (const Word word : words) {
    if (word.value % 8 != 0 || module.extent.contains(word.value)) continue;
    const MapsLine* mapping = find_mapping(process.maps(), word.value);
    if (mapping == nullptr || !mapping->is_writable || mapping->is_shared) continue;
    if (is_thread_data(memory, roots, word.value)) roots.thread_lists.push_back(word.address);
    if (++tried == kNearPointers) break;
  }
}

}  // namespace

uint64_t find_size_table(const ModuleSearch& search) {
  uint64_t data = 0;
  for (const AddressSpan segment : search.module().writable) data += segment.size();
  if (data < kLeastData) return 0;
  if (data > kMuchData && !search.constants().empty() && !search.has_text(kMessageStart)) return 0;
  const MemoryCache memory = MemoryCache::for_pointers(search.process());
  return search.find_word(ModuleSearch::Part::all, [&](uint64_t address, uint64_t word) {
    return word == kLargestSize && !read_sizes(memory, address).empty();
  });
}

std::optional<Roots> find_roots(const InspectedProcess& process, const MappedModule& module, uint64_t size_table) {
  const MemoryCache memory = MemoryCache::for_pointers(process);
  const std::vector<Word> words = words_near(process, module, size_table);
  Roots roots;
  roots.sizes = read_sizes(memory, size_table);
  if (roots.sizes.empty()) return std::nullopt;
  for (const Build& build : kBuilds) {
    if (roots.slabs.empty()) roots.slabs = find_slab_shapes(memory, roots.build = build, words, roots.sizes);
  }
  find_first_arena(memory, module, words, roots);
  if (roots.slabs.empty() || roots.arena_tables.empty()) return std::nullopt;
  roots.has_wide_addresses = is_for_wide_addresses(process, roots.build, roots.extent_map);
  roots.thread = ThreadLayout::for_small_classes(roots.slabs.size());
  find_thread_lists(process, memory, module, words, roots);
  return roots;
}

}  // namespace mprofiler::tracer::jemalloc
