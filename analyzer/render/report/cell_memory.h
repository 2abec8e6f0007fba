// What the cells of a heap map hold. Most are as they were at the last moment or in the parent process, so they are
// remembered.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "analyzer/layout/ledger.h"
#include "analyzer/trace/sites.h"

namespace mprofiler::analyzer {

struct CellContents {
  Ledger ledger;
  std::vector<SiteId> sites;         // of its live blocks
  SiteId largest = SiteId::unknown;  // by their bytes
  uint64_t mean_time = 0;            // at which those bytes were allocated
};

class CellMemory {
 public:
  // `sites` must outlive it.
  explicit CellMemory(const Sites& sites) : sites_(&sites), site_bytes_(sites.count()) {}

  // Calls `visit` for each run of `cell_size` bytes of the region, in order.
  void for_each_cell(const HeapLayout& heap, const Region& region, uint64_t cell_size,
                     FunctionRef<void(Range, const CellContents&)> visit);

 private:
  // Neighbouring cells, which are checked and measured together.
  struct Strip {
    std::optional<uint64_t> fingerprint;
    std::vector<CellContents> cells;
  };

  CellContents measure(const HeapLayout& heap, const Region& cell);

  const Sites* sites_;
  std::vector<uint64_t> site_bytes_;                                  // by site, within the cell at hand
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, Strip> strips_;  // by their start and the size of their cells
  size_t cells_measured_ = 0;                                         // since those were cleared
};

}  // namespace mprofiler::analyzer
