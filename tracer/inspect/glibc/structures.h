// malloc's own structures: its parameters, its arenas and their heaps.
#pragma once

#include <array>

#include "tracer/inspect/glibc/chunk.h"
#include "tracer/inspect/glibc/layout.h"
#include "tracer/inspect/glibc/thread_locals.h"
#include "tracer/inspect/interface/reading_builder.h"

namespace mprofiler::tracer::glibc {

// The variable mp_.
struct Parameters {
  uint64_t trim_threshold = 0, top_pad = 0, mmap_threshold = 0, arena_max = 0, tcache_count = 0;
  uint64_t huge_page_size = 0;
  uint64_t mapped_count = 0, mapped_bytes = 0;
  uint64_t main_heap_start = 0;  // 0 until the main arena first grows
  int usual_values = 0;          // how many of three settings that are hardly ever changed have their defaults

  // Empty unless what lies there holds its invariants.
  static std::optional<Parameters> read(const Memory& memory, uint64_t address, const Layout& layout);
};

struct Arena {
  static constexpr size_t kFastBins = 10, kBins = 127;
  struct Bin {
    uint64_t forward = 0, back = 0;
  };
  // These fields lie in this order at the end of an arena in every release.
  struct Fields {
    uint64_t top = 0, last_remainder = 0;
    std::array<Bin, kBins> bins;
    std::array<uint32_t, 4> bin_map{};
    uint64_t next = 0, next_unused = 0, attached_threads = 0, system_bytes = 0, most_system_bytes = 0;
  };
  struct Heap {
    AddressSpan pages;
    uint64_t first_chunk = 0;
  };

  uint64_t address = 0;
  uint32_t number = 0;  // 0 for the main one
  bool is_locked = false, is_contiguous = false;
  std::array<uint64_t, kFastBins> fast_bins{};
  uint64_t fields_at = 0;
  Fields fields;
  std::vector<Heap> heaps;  // of a thread's arena; the first has the top

  static constexpr uint64_t fields_offset(const Layout& layout) { return layout.has_fast_bins ? 96 : 8; }
  static std::optional<Arena> read(const Memory& memory, uint64_t address, const Layout& layout);

  // A bin's list is a ring through a chunk that would have the bin as its links.
  uint64_t chunk_of_bin(size_t bin) const {
    return fields_at + offsetof(Fields, bins) + bin * sizeof(Bin) - kBlockOffset;
  }
  logformat::Placement placement() const {
    return number == 0 ? logformat::Placement::main_arena : logformat::Placement::thread_arena;
  }
  std::string name() const;  // for the middle of a sentence
  // Of its blocks in chunks of this size.
  logformat::BlockKind kind_of(uint64_t chunk_size, logformat::BlockKind::State state) const {
    return {.usable = chunk_size - 8, .stride = chunk_size, .placement = placement(), .state = state, .arena = number};
  }
};

// A thread's arena lies just after the header of a heap, which points to it. The first goes by the address alone.
bool is_place_of_thread_arena(uint64_t address, const Layout& layout);
bool is_thread_arena(const Memory& memory, uint64_t address, const Layout& layout);

// Where malloc's variables are in one program image.
struct Malloc {
  Layout layout;
  uint64_t main_arena = 0, parameters = 0;
  ThreadLocals thread_locals;  // where a thread's cache and its arena may be named
};

// All that the parts of one reading share.
struct MallocState {
  const InspectedProcess& process;
  ReadingBuilder& reading;
  const Malloc& malloc;
  Parameters parameters;
  std::vector<Arena> arenas;  // by number
};

// Follows the ring from the main arena, and each arena's list of heaps. Empty if the main arena cannot be read.
std::vector<Arena> read_arenas(const MallocState& state);

}  // namespace mprofiler::tracer::glibc
