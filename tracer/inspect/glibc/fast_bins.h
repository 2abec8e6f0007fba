#pragma once

#include "tracer/inspect/glibc/list_links.h"
#include "tracer/inspect/glibc/long_lists.h"

namespace mprofiler::tracer::glibc {

// Adds the blocks in one arena's fast bins. Short lists are followed in the process. A long one would cost a system
// call for each link, so it is followed in what the walk of the heap has gathered.
class FastBins {
 public:
  FastBins(const MallocState& state, const Arena& arena);

  bool needs_walk() const { return long_bins_ != 0; }
  // For each chunk that seems to be in use.
  void gather(uint64_t address, const Chunk& chunk) {
    const uint64_t bin = (chunk.size() - kSmallestChunk) / kAlignment;
    if (bin >= Arena::kFastBins || (long_bins_ >> bin & 1) == 0) return;
    const uint64_t next = links_.next(address, chunk);
    if (next == 0 || (next % kAlignment == 0 && extent_.contains(next))) long_lists_.add_candidate(address, next, bin);
  }
  void add_long_lists();

 private:
  bool add_short_list(size_t bin, uint64_t& links_left);
  ReadingBuilder::Kind kind_of_bin(size_t bin) const;
  void report_damage(size_t bin) const;

  const MallocState& state_;
  const Arena& arena_;
  ListLinks links_;
  AddressSpan extent_;      // no chunk of the arena lies outside it
  uint32_t long_bins_ = 0;  // a bit for each
  LongLists long_lists_;
};

}  // namespace mprofiler::tracer::glibc
