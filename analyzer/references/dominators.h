// A block dominates another if every path from their holder to that one leads through it.
#pragma once

#include "analyzer/references/ownership.h"

namespace mprofiler::analyzer {

// The reachable blocks, each after its dominators. Place 0 is no block, and stands for the holders.
struct Dominators {
  LargeVector<uint32_t> blocks;
  LargeVector<uint32_t> nearest;  // the place of each one's nearest dominator
};

Dominators find_dominators(const ReferenceGraph& graph, const Ownership& ownership);

}  // namespace mprofiler::analyzer
