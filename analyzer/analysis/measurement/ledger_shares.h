// The lines of the ledger, by stack.
#pragma once

#include "analyzer/analysis/measurement/measurement.h"

namespace mprofiler::analyzer {

class LedgerShares {
 public:
  // The heap must have a layout. `analysis` must outlive this.
  LedgerShares(const Analysis& analysis, const HeapLayout& heap, uint64_t time);

  // Sets `lines` and `profile`, for a figure that needs the layout. Of `other`, only direct mappings have a stack.
  void explain(Figure figure, MeasuredFigure& reading) const;

 private:
  void weigh_blocks(const HeapLayout& heap);
  void weigh_mappings(const HeapLayout& heap);

  const Analysis* analysis_;
  Blame blame_;
  std::map<Figure, std::vector<StackWeight>> weights_;
};

}  // namespace mprofiler::analyzer
