#pragma once

#include "analyzer/analysis/waits/tally.h"
#include "analyzer/replay/analysis.h"

namespace mprofiler::analyzer {

struct LockSite {
  SiteId site = SiteId::unknown;
  uint64_t offset = 0;  // of the futex in its block
};

// For each futex of the tally that lies in a traced heap block: who allocated the block. It replays the trace only if
// some futex has no other name.
std::map<ResourceId, LockSite> find_lock_sites(Analysis& analysis, const WaitTrace& waits, const WaitTally& tally);

}  // namespace mprofiler::analyzer
