// One replay of one process, reduced to what MemProfiler's files are made of.
#pragma once

#include "analyzer/commands/memprofiler/journal.h"
#include "analyzer/commands/memprofiler/peak_finder.h"
#include "analyzer/replay/analysis.h"

namespace mprofiler::analyzer {

struct BrkRun {
  Journal journal;
  uint64_t brk_base = 0;
  BrkHeap initial_heap;  // before the first entry; a forked process starts with its parent's blocks
  std::vector<PeakFinder::Sample> peaks;
  absl::flat_hash_map<StackId, uint64_t> entries_by_stack;
  uint64_t allocations = 0, allocations_in_brk_heap = 0;
};

// `folder` is for the journal.
BrkRun replay_brk_heap(Analysis& analysis, ProcessId process, uint64_t peak_window, const std::string& folder);

}  // namespace mprofiler::analyzer
