// What the heap map draws: the regions, a grid of cells over all of them, and single blocks in some or all of them.
#pragma once

#include "analyzer/analysis/snapshot.h"
#include "analyzer/render/report/cell_memory.h"
#include "analyzer/render/report/part.h"

namespace mprofiler::analyzer {

// The arguments must outlive it.
class HeapPicture {
 public:
  // Each cell tells which of the first `notable` sites have blocks in it.
  HeapPicture(const Analysis& analysis, const HeapLayout& heap, const Snapshot& snapshot,
              const std::vector<SiteId>& notable, uint64_t most_cells, CellMemory& cells);

  // Holds all blocks if they are few enough; otherwise those near the findings, the `focus` and the most waste.
  Part draw(uint64_t most_blocks, const std::vector<uint64_t>& focus) const;

 private:
  struct PinnedCell {
    uint64_t bytes = 0;
    Range range;
  };

  void add_region(const RegionUsage& usage);
  void add_cells(const Region& region);
  RangeSet choose_detail(uint64_t most_blocks, const std::vector<uint64_t>& focus) const;
  void add_blocks(Part& part, const RangeSet& detail) const;

  const Analysis* analysis_;
  const HeapLayout* heap_;
  const Snapshot* snapshot_;
  CellMemory* cells_;
  uint64_t cell_size_ = page_size();
  std::vector<uint32_t> bits_;      // by site: its bit among the notable ones, or 0
  std::vector<bool> mentioned_;     // by site
  std::vector<uint64_t> examples_;  // the addresses of the blocks that show the findings
  std::vector<PinnedCell> pinned_;  // most bytes first
  Part grid_;
};

}  // namespace mprofiler::analyzer
