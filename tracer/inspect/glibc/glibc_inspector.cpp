#include "tracer/inspect/glibc/glibc_inspector.h"

#include "logformat/allocators/glibc_block_header.h"
#include "tracer/inspect/glibc/glibc_reader.h"

namespace mprofiler::tracer {
namespace {

using allocators::GlibcBlockHeader;
using Place = logformat::WaitResource::Place;

// An arena starts with its lock. These offsets are glibc's from 2.27 on.
constexpr uint64_t kArenaHeapAlignment = 64 << 20;
constexpr uint64_t kNextArenaOffset = 2160;

GlibcBlockHeader read_header(const ProcessMemory& memory, uint64_t block) {
  return GlibcBlockHeader(memory.read<uint64_t>(GlibcBlockHeader::address_for(block)).value_or(0))
      .with_whole_mapping(block);
}

// A thread's arena follows the header of its first heap, which points to it.
bool is_thread_arena(const ProcessMemory& memory, uint64_t address) {
  const uint64_t offset = address % kArenaHeapAlignment;
  return (offset == 0x20 || offset == 0x30) && memory.read<uint64_t>(address - offset) == address;
}

// The arenas form a ring, which identifies the main one where libc has no symbol for it.
bool is_main_arena(const ProcessMemory& memory, uint64_t address) {
  const auto next = memory.read<uint64_t>(address + kNextArenaOffset);
  return next && (*next == address || is_thread_arena(memory, *next));
}

class GlibcInspector final : public AllocatorInspector {
  std::unique_ptr<HeapReader> find_heap(const InspectedProcess& process) const override {
    auto found = glibc::find_malloc(process);
    return found ? std::make_unique<glibc::GlibcReader>(std::move(*found)) : nullptr;
  }

  std::optional<Block> read_block(const ProcessMemory& memory, uint64_t address) const override {
    const GlibcBlockHeader header = read_header(memory, address);
    return Block{.usable = header.usable(), .placement = header.placement()};
  }

  // Freeing a mapped block raises the thresholds for mapping and trimming.
  bool release_retunes(const ProcessMemory& memory, uint64_t address) const override {
    return GlibcBlockHeader::may_be_mapped(address) && read_header(memory, address).is_mapped();
  }

  AddressSpan find_thread_cleanup(const FindFunction& find) const override {
    const AddressSpan own_function = find("tcache_thread_shutdown");
    return own_function ? own_function : find("__malloc_arena_thread_freeres");
  }

  bool name_lock_in_heap(const ProcessMemory& memory, logformat::WaitResource& futex) const override {
    if (!is_thread_arena(memory, futex.address)) return false;
    futex.place = Place::thread_arena;
    return true;
  }

  bool name_lock_in_module(const ProcessMemory& memory, logformat::WaitResource& futex) const override {
    const bool may_be_arena = futex.place == Place::module && futex.name.starts_with("libc");
    if (futex.name != "main_arena" && !(may_be_arena && is_main_arena(memory, futex.address))) return false;
    futex.place = Place::main_arena;
    futex.name = "main_arena";
    return true;
  }
};

}  // namespace

const AllocatorInspector& glibc_inspector() {
  static const GlibcInspector inspector;
  return inspector;
}

}  // namespace mprofiler::tracer
