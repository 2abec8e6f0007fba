// The blocks of one process at one moment, and which point to which. Every index in here was checked, and all text is
// printable.
#pragma once

#include <span>

#include "analyzer/layout/heap_layout.h"
#include "analyzer/references/large_vector.h"
#include "analyzer/trace/trace.h"
#include "logformat/log/reference_records.h"

namespace mprofiler::analyzer {

struct ReferenceGraph {
  using Root = logformat::ReferenceRoot;

  std::vector<Root> roots;
  std::vector<std::string> type_names;  // the first is empty
  std::vector<std::string> problems;    // why pointers may be missing

  // By block.
  LargeVector<uint64_t> sizes;  // requested if the trace has the call, and otherwise usable
  LargeVector<StackId> stacks;
  LargeVector<uint32_t> types;
  std::vector<bool> is_inherited;  // through fork

  // Where in `targets` the references of each block start, then those of each root, and then their end.
  LargeVector<uint32_t> starts;
  LargeVector<uint32_t> targets;

  uint32_t block_count() const { return sizes.size(); }
  std::span<const uint32_t> targets_of(uint32_t block) const {
    return {targets.data() + starts[block], targets.data() + starts[block + 1]};
  }
  std::span<const uint32_t> targets_of_root(uint32_t root) const { return targets_of(block_count() + root); }
};

// `index` is that of a References record. `heap` is of the same moment, and gives the blocks their calls; an inspection
// needs none. Throws FormatError.
ReferenceGraph load_graph(const Trace& trace, uint32_t index, const HeapLayout* heap);

// Calls `enter(block)` for each of `first`, and for each target of a block for which it has returned true.
template <class Enter>
void spread_from(const ReferenceGraph& graph, std::span<const uint32_t> first, const Enter& enter) {
  // Breadth first, so that the processor can wait for several blocks at once.
  std::vector<uint32_t> level, next;
  for (const uint32_t block : first) {
    if (enter(block)) level.push_back(block);
  }
  for (; !level.empty(); level.swap(next), next.clear()) {
    for (size_t at = 0; at < level.size(); ++at) {
      constexpr size_t kAhead = 8;
      if (at + 2 * kAhead < level.size()) {
        __builtin_prefetch(&graph.starts[level[at + 2 * kAhead]]);
        __builtin_prefetch(graph.targets.data() + graph.starts[level[at + kAhead]]);
      }
      for (const uint32_t target : graph.targets_of(level[at])) {
        if (enter(target)) next.push_back(target);
      }
    }
  }
}

}  // namespace mprofiler::analyzer
