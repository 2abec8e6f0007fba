// The blocks that no root leads to.
#pragma once

#include "analyzer/references/ownership.h"
#include "analyzer/trace/sites.h"

namespace mprofiler::analyzer {

enum class Loss : uint8_t {
  none,        // it is reachable
  direct,      // nothing points to it
  cyclic,      // only blocks point to it that it leads to itself
  indirect,    // it hangs on one of those
  suppressed,  // a suppression matches its stack, or that of a block which leads to it
};

// By block.
std::vector<Loss> find_losses(const ReferenceGraph& graph, const Ownership& ownership,
                              FunctionRef<bool(StackId)> is_suppressed);

struct LeakSite {
  SiteId site = SiteId::unknown;
  StackId stack = StackId::none;  // of the site's stacks, the one with the most of these bytes
  std::string type;               // likewise
  uint64_t blocks = 0, bytes = 0;
  uint64_t direct_bytes = 0, cyclic_bytes = 0, indirect_bytes = 0;  // within `bytes`
  uint64_t hanging_bytes = 0;      // of any site, that hang on its direct and cyclic blocks
  std::optional<SiteId> hangs_on;  // the site that most of its indirect bytes hang on

  bool is_cyclic() const { return cyclic_bytes > direct_bytes; }
  bool is_mostly_indirect() const { return indirect_bytes > direct_bytes + cyclic_bytes; }
};

struct Leaks {
  uint64_t bytes = 0, blocks = 0;
  uint64_t suppressed_bytes = 0;  // not within `bytes`
  std::vector<LeakSite> sites;    // largest first
};

Leaks tally_leaks(const ReferenceGraph& graph, const std::vector<Loss>& losses, const Sites& sites);

}  // namespace mprofiler::analyzer
