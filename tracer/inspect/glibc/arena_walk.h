#pragma once

#include "tracer/inspect/glibc/fast_bins.h"
#include "tracer/inspect/glibc/thread_caches.h"

namespace mprofiler::tracer::glibc {

// Walks the chunks of one arena and adds its blocks. Chunks follow each other without gaps in *segments*. One segment
// ends with the top, and each other with a fence of tiny chunks. A segment's `bounds` start at its first chunk, and it
// ends with them or before.
class ArenaWalk {
 public:
  struct End {
    uint64_t address = 0;
    bool is_top = false;
  };
  struct Trial {
    bool is_sound = false;
    uint64_t reach = 0;  // the last chunk that was looked at
  };

  ArenaWalk(const MallocState& state, const Arena& arena, ThreadCaches& caches);

  bool is_needed() const { return state_.reading.wants_blocks_in_use() || fast_bins_.needs_walk(); }
  End walk(AddressSpan bounds);
  // Whether a segment may start here, judged by at most this many chunks. It adds nothing.
  Trial try_start(AddressSpan bounds, uint64_t most_chunks);
  // Checks the bins against the free chunks that were met, if those are all.
  void finish(bool has_walked_all);

 private:
  enum class Role { damaged, ordinary, top, fence };

  Role role_of(uint64_t address, const Chunk& chunk, AddressSpan bounds) const;
  bool is_fence(uint64_t address, const Chunk& chunk, AddressSpan bounds) const;
  Role step(uint64_t address, const Chunk& chunk, Chunk& next, AddressSpan bounds);
  void add_used(uint64_t address, const Chunk& chunk);
  void sum_links(uint64_t address, uint64_t forward, uint64_t back);
  bool is_proven_free(uint64_t address, const Chunk& chunk, AddressSpan bounds) const;
  uint64_t skip_damage(uint64_t last_sound, uint64_t fault, AddressSpan bounds);

  const MallocState& state_;
  const Arena& arena_;
  ThreadCaches& caches_;
  FastBins fast_bins_;
  ChunkWindow window_;
  std::vector<std::optional<ReadingBuilder::Kind>> small_kinds_;  // by chunk size
  uint64_t link_sum_ = 0;
  bool knows_all_links_ = true;
};

}  // namespace mprofiler::tracer::glibc
