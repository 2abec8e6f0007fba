#include "tracer/inspect/pymalloc/pymalloc_reader.h"

#include <fmt/core.h>

#include <bit>
#include <bitset>

#include "logformat/python/release.h"
#include "tracer/inspect/interface/memory_cache.h"
#include "tracer/python/objects/object_types.h"

namespace mprofiler::tracer {
namespace {

struct PymallocArena {
  uint64_t address;  // 0 in an unused entry, of which only `next` is set
  uint64_t first_unused_pool;
  uint32_t free_pools, pools;
  uint64_t first_free_pool, next, previous;
};

struct PymallocPool {
  uint32_t blocks_in_use, padding;
  uint64_t first_free_block, next, previous;
  uint32_t arena_index, size_index;
  uint32_t first_unused_offset, last_offset;

  uint64_t block_bytes() const { return (uint64_t{size_index} + 1) * python::kObjectAlignment; }
};

constexpr uint64_t kSmallPool = 4 << 10, kLargePool = 16 << 10, kLargestArena = 2 << 20;

struct ArenaShape {
  AddressSpan span, used_pools;
  uint64_t pool_bytes = 0;
};

bool is_pool_of(const PymallocPool& pool, uint64_t arena_index, uint64_t pool_bytes) {
  return pool.arena_index == arena_index && pool.block_bytes() <= python::kLargestObject &&
         pool.last_offset + pool.block_bytes() == pool_bytes;
}

// Empty unless the entry and the arena's first pool agree.
std::optional<ArenaShape> shape_of(const PymallocArena& arena, uint64_t index, const Memory& memory) {
  if (arena.address == 0 || arena.address % kSmallestPage != 0 || arena.free_pools > arena.pools) return std::nullopt;
  for (const uint64_t pool_bytes : {kLargePool, kSmallPool}) {
    const uint64_t first_pool = (arena.address + pool_bytes - 1) / pool_bytes * pool_bytes;
    const uint64_t bytes = (uint64_t{arena.pools} + (first_pool != arena.address ? 1 : 0)) * pool_bytes;
    const uint64_t used = arena.first_unused_pool - first_pool;
    if (!std::has_single_bit(bytes) || bytes > kLargestArena || used % pool_bytes != 0) continue;
    if (used > arena.pools * pool_bytes) continue;
    const auto pool = memory.read<PymallocPool>(first_pool);
    if (pool && is_pool_of(*pool, index, pool_bytes)) {
      return ArenaShape{.span = {arena.address, arena.address + bytes},
                        .used_pools = {first_pool, arena.first_unused_pool},
                        .pool_bytes = pool_bytes};
    }
  }
  return std::nullopt;
}

// The first arena holds objects from start-up, so it stays as long as the interpreter does.
bool is_arena_table(uint64_t address, const Memory& memory) {
  const auto first = address != 0 && address % 16 == 0 ? memory.read<PymallocArena>(address) : std::nullopt;
  return first && shape_of(*first, 0, memory);
}

// The variable is not exported, and its place differs between builds. Others may point to the table for a while too.
std::vector<uint64_t> find_table_variables(const InspectedProcess& process, const MappedModule& module) {
  const MemoryCache memory = MemoryCache::for_pointers(process);
  std::vector<uint64_t> variables;
  for (const AddressSpan segment : module.writable) {
    for (const AddressSpan part : process.written_parts(segment)) {
      for (uint64_t at = (part.start + 7) / 8 * 8; at + 8 <= part.end; at += 8) {
        const uint64_t word = memory.get<uint64_t>(at).value_or(0);
        if (module.extent.contains(word) || find_mapping(process.maps(), word) == nullptr) continue;
        if (is_arena_table(word, memory)) variables.push_back(at);
      }
    }
  }
  return variables;
}

class ArenaReader {
 public:
  ArenaReader(const InspectedProcess& process, ReadingBuilder& reading)
      : process_(process), pointed_to_(MemoryCache::for_pointers(process)), types_(pointed_to_), reading_(reading) {}

  // The table's length is not kept beside it in every version. It is 16 times a power of two, and ends where the next
  // doubling holds something else than arenas and unused entries.
  void read_table(uint64_t table) {
    for (uint64_t start = 0, end = 16;; start = end, end *= 2) {
      std::vector<std::pair<uint64_t, ArenaShape>> arenas;
      uint64_t linked = 0, strange = 0;
      for (uint64_t index = start; index < end; ++index) {
        const auto entry = pointed_to_.read<PymallocArena>(table + index * sizeof(PymallocArena));
        if (!entry) return;
        if (const auto shape = shape_of(*entry, index, process_)) {
          arenas.emplace_back(index, *shape);
        } else if (entry->address != 0) {
          ++strange;
        } else if (entry->next >= table && (entry->next - table) % sizeof(PymallocArena) == 0) {
          ++linked;
        }
      }
      if (arenas.empty() && linked < (end - start) / 2) return;
      for (const auto& [index, shape] : arenas) read_arena(index, shape);
      if (strange != 0) reading_.add_problem("Some of pymalloc's arenas cannot be read, or are being set up.");
    }
  }

  const std::vector<std::string>& type_names() const { return types_.names(); }

 private:
  void read_arena(uint64_t index, const ArenaShape& arena) {
    reading_.add_region(arena.span, {});
    reading_.add_slab(arena.span);
    words_.resize(arena.used_pools.size() / sizeof(uint64_t));
    if (!process_.read(arena.used_pools.start, words_.data(), arena.used_pools.size())) {
      return reading_.add_unread(arena.span, "A part of one of pymalloc's arenas cannot be read.");
    }
    for (uint64_t offset = 0; offset < arena.used_pools.size(); offset += arena.pool_bytes) {
      const uint64_t address = arena.used_pools.start + offset;
      const auto words = std::span(words_).subspan(offset / sizeof(uint64_t), arena.pool_bytes / sizeof(uint64_t));
      if (!read_pool(address, words, index)) {
        reading_.add_unread({address, address + arena.pool_bytes},
                            fmt::format("pymalloc's pool at {:#x} is damaged, or is being changed.", address));
      }
    }
  }

  bool read_pool(uint64_t address, std::span<const uint64_t> words, uint64_t arena_index) {
    PymallocPool pool{};
    std::memcpy(&pool, words.data(), sizeof pool);
    if (!is_pool_of(pool, arena_index, words.size_bytes())) return false;
    if (pool.blocks_in_use == 0) return true;
    const uint64_t size = pool.block_bytes(), carved = pool.first_unused_offset - sizeof pool;
    if (pool.first_unused_offset > words.size_bytes() || pool.first_unused_offset < sizeof pool) return false;

    std::bitset<kLargePool / python::kObjectAlignment> is_free;
    for (uint64_t block = pool.first_free_block; block != 0; block = words[(block - address) / sizeof(uint64_t)]) {
      const uint64_t offset = block - address - sizeof pool;
      if (offset >= carved || offset % size != 0 || is_free[offset / size]) return false;
      is_free[offset / size] = true;
    }
    // A call that is under way changes the count and the list one after the other.
    const uint64_t in_use = carved / size - is_free.count();
    if (in_use + 1 < pool.blocks_in_use || in_use > uint64_t{pool.blocks_in_use} + 1) return false;

    for (uint64_t index = 0; index < carved / size; ++index) {
      if (is_free[index]) continue;
      const uint64_t offset = sizeof pool + index * size;
      const uint32_t type = types_.type_of(
          words.subspan(offset / sizeof(uint64_t), std::min(size / sizeof(uint64_t), ObjectTypes::kHeadWords)));
      reading_.add_blocks(address + offset, kind_of(size, type));
    }
    return true;
  }

  ReadingBuilder::Kind kind_of(uint64_t size, uint32_t type) {
    if (std::pair(size, type) != last_class_) last_kind_ = reading_.kind({.usable = size, .object_type = type});
    last_class_ = {size, type};
    return last_kind_;
  }

  const InspectedProcess& process_;
  MemoryCache pointed_to_;
  ObjectTypes types_;
  ReadingBuilder& reading_;
  std::vector<uint64_t> words_;  // of the arena at hand
  std::pair<uint64_t, uint32_t> last_class_;
  ReadingBuilder::Kind last_kind_{};
};

class PymallocReader final : public HeapReader {
 public:
  PymallocReader(Identity given, MappedModule module) : HeapReader(std::move(given)), module_(std::move(module)) {}

  void read(const InspectedProcess& process, ReadingBuilder& reading) const override {
    const auto leads_to_table = [&](uint64_t variable) {
      return is_arena_table(process.read<uint64_t>(variable).value_or(0), process);
    };
    if (std::ranges::none_of(variables_, leads_to_table)) variables_ = find_table_variables(process, module_);
    const auto variable = std::ranges::find_if(variables_, leads_to_table);
    if (variable == variables_.end()) return;
    ArenaReader arenas(process, reading);
    arenas.read_table(process.read<uint64_t>(*variable).value_or(0));
    reading.set_object_types(arenas.type_names());
  }

 private:
  MappedModule module_;
  mutable std::vector<uint64_t> variables_;  // found at the first reading, since the interpreter may only be starting
};

}  // namespace

std::unique_ptr<HeapReader> find_pymalloc(const InspectedProcess& process) {
  const MappedModule* module = process.modules().exporting(process, python::kMarker);
  if (module == nullptr) return nullptr;
  const python::Release release =
      python::identify_release([&](const char* name) { return module->find_export(process, name).start; },
                               [&](uint64_t address) { return process.read<uint64_t>(address).value_or(0); });
  if (release.layout == nullptr) return nullptr;
  return std::make_unique<PymallocReader>(HeapReader::Identity{.allocator = "pymalloc",
                                                               .version = fmt::format("3.{}", release.layout->minor),
                                                               .path = module->code_mapping.name},
                                          *module);
}

}  // namespace mprofiler::tracer
