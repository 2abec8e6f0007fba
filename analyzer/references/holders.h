// Who holds the reachable blocks, and through what.
#pragma once

#include "analyzer/references/ownership.h"
#include "analyzer/trace/sites.h"

namespace mprofiler::analyzer {

// The blocks of one site and type that the step above dominates. Such blocks below them belong to the same step, so a
// list or a tree is one step, however long.
struct HolderStep {
  SiteId site = SiteId::unknown;
  std::string type;
  bool is_rest = false;            // it stands for all the small steps beside it, with what they hold
  uint64_t blocks = 0, bytes = 0;  // its own
  uint64_t retained_bytes = 0;     // with the steps below
  std::vector<HolderStep> steps;   // largest first
};

struct Holder {
  struct Growth {
    int64_t bytes = 0;
    bool goes_on = false;
  };

  uint32_t owner = 0;
  std::vector<ReferenceGraph::Root> roots;  // several if they share the blocks
  bool has_more_roots = false;
  uint64_t retained_bytes = 0, retained_blocks = 0;
  std::vector<HolderStep> steps;  // largest first
  std::optional<Growth> growth;   // if there is an earlier reading

  // The steps that lead to the bulk of its bytes.
  std::vector<const HolderStep*> path() const;
};

// Largest first, and without their steps.
std::vector<Holder> find_holders(const ReferenceGraph& graph, const Ownership& ownership);
void add_steps(std::vector<Holder>& holders, const ReferenceGraph& graph, const Ownership& ownership,
               const Sites& sites);

}  // namespace mprofiler::analyzer
