#pragma once

#include "tracer/inspect/glibc/list_links.h"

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
    if (next == 0 || (next % kAlignment == 0 && extent_.contains(next))) add_candidate(address, next | bin);
  }
  void add_long_lists();

 private:
  // The candidates on one page are neighbours in `candidates_`, so a bit for each finds its place there.
  struct Page {
    uint64_t start = 0;
    size_t first_candidate = 0;
    std::array<uint64_t, kPageSize / kAlignment / 64> bits{};
  };

  bool add_short_list(size_t bin, uint64_t& links_left);
  void add_candidate(uint64_t address, uint64_t next_and_bin);
  std::vector<bool> follow_long_lists();
  ReadingBuilder::Kind kind_of_bin(size_t bin) const;
  void report_damage(size_t bin) const;

  const MallocState& state_;
  const Arena& arena_;
  ListLinks links_;
  AddressSpan extent_;      // no chunk of the arena lies outside it
  uint32_t long_bins_ = 0;  // a bit for each
  std::vector<Page> pages_;
  std::vector<uint64_t> candidates_;  // the next chunk, with the bin in the lowest bits
};

}  // namespace mprofiler::tracer::glibc
