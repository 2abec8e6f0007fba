#pragma once

#include <absl/container/flat_hash_set.h>

#include <map>

#include "tracer/inspect/glibc/list_links.h"

namespace mprofiler::tracer::glibc {

// Adds the blocks that the threads' caches hold, and says which arena each thread uses.
class ThreadCaches {
 public:
  explicit ThreadCaches(const MallocState& state);

  // A quick test for the walk.
  static bool may_be_cache(uint64_t chunk_size) {
    constexpr uint64_t kSmallest = kCacheShapes[0].bytes(), kLargest = std::end(kCacheShapes)[-1].bytes() + kMostSlack;
    return chunk_size - kSmallest <= kLargest - kSmallest;
  }
  bool is_cache_of_thread(uint64_t address) const { return structures_.contains(address); }
  // Whether this chunk in use is a cache. That of a thread which did not survive a fork is known only by its lists, and
  // its blocks are added now.
  bool recognize(uint64_t address, const Chunk& chunk, ChunkWindow& window);

 private:
  // A header, rounding, and a remainder that was too small to be split off.
  static constexpr uint64_t kMostSlack = 48;

  struct Entry {
    uint64_t address = 0;
    Chunk chunk;
  };
  struct Bin {
    uint64_t count = 0, first_block = 0;
  };
  struct Contents {
    std::vector<Entry> entries;
    bool is_sound = true;
  };

  static const CacheShape* shape_of(const Chunk& chunk);
  Bin bin_of(const char* cache, const CacheShape& shape, size_t index) const;
  bool counts_match_heads(const char* cache, const CacheShape& shape) const;
  Contents follow_lists(const char* cache, const CacheShape& shape);
  const CacheShape* read_cache(uint64_t block, std::string& cache) const;
  const Arena* arena_at(uint64_t address) const;
  const Arena* arena_of(const Entry& entry) const;
  void add_entries(const Contents& contents, pid_t tid);
  void read_cache_of(const InspectedThread& thread, uint64_t block);

  const MallocState& state_;
  ListLinks links_;
  std::map<uint64_t, std::pair<AddressSpan, const Arena*>> heaps_by_end_;
  absl::flat_hash_set<uint64_t> structures_, cached_;  // addresses of chunks
};

}  // namespace mprofiler::tracer::glibc
