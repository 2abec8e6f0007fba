// Gives each reachable block to one holder.
//
// The program's variables come first. A block that one of them alone leads to is that variable's, and one that several
// lead to belongs to them together. The other roots then take in turn what is left: mappings, frames from the
// outermost, the variables of the standard libraries, and the rest of each thread. So a global cache stays its
// variable's while a function works on it, or a buffer of the C library has a stale pointer into it.
#pragma once

#include "analyzer/references/graph.h"

namespace mprofiler::analyzer {

struct Ownership {
  static constexpr uint32_t kUnreachable = 0;
  struct Owner {
    static constexpr size_t kMostRoots = 3;
    std::vector<uint32_t> roots;
    bool has_more_roots = false;
  };

  std::vector<Owner> owners;       // the first stands for no root
  LargeVector<uint32_t> owner_of;  // by block
  uint32_t first_after_variables = 1;
};

Ownership find_owners(const ReferenceGraph& graph);

// By block: whether the references that count for its owner come to it from outside that owner's blocks.
std::vector<bool> find_entries(const ReferenceGraph& graph, const Ownership& ownership);

}  // namespace mprofiler::analyzer
