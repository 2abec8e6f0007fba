#pragma once

#include <absl/container/flat_hash_map.h>

#include "logformat/support/page_size.h"
#include "tracer/inspect/interface/reading_builder.h"

namespace mprofiler::tracer {

// Numbers the blocks in use of a reading by ascending address, and finds the one that an address lies in.
class BlockIndex {
 public:
  struct Place {
    uint32_t number = 0;
    AddressSpan block;
    bool is_in_arena = false;  // one of glibc's
  };

  explicit BlockIndex(const HeapReading& reading);

  std::optional<Place> find(uint64_t address) const;

  // Calls `visit(span)` for each block, ascending.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const Run& run : runs_) {
      const logformat::BlockKind& kind = kinds_[run.kind];
      for (uint64_t left = count_of(run), start = run.address; left > 0; --left, start += kind.stride) {
        visit(AddressSpan{start, start + kind.usable});
      }
    }
  }

 private:
  static constexpr uint64_t kZonePages = 512, kZoneBytes = kZonePages * kSmallestPage;
  struct Run {
    uint64_t address = 0;
    uint32_t kind = 0, first_number = 0;
  };

  uint32_t count_of(const Run& run) const {
    return (&run == &runs_.back() ? block_count_ : (&run)[1].first_number) - run.first_number;
  }

  std::vector<logformat::BlockKind> kinds_;
  std::vector<Run> runs_;
  uint32_t block_count_ = 0;
  // Each zone in which a run starts has kZonePages + 1 entries in `runs_below_`: how many runs start below each page.
  absl::flat_hash_map<uint64_t, size_t> zones_;
  std::vector<uint32_t> runs_below_;
};

}  // namespace mprofiler::tracer
