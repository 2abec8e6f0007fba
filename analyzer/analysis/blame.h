// Gives the waste of a heap to the sites that cause it. docs/ledger.md has the rules.
#pragma once

#include "analyzer/allocators/interface/gap_rules.h"
#include "analyzer/analysis/profile.h"

namespace mprofiler::analyzer {

const char* name_of(Cause cause);

// One cause at one site.
struct Finding {
  // The site that last used most of the free space beside the blamed blocks.
  struct Neighbour {
    SiteId site = SiteId::unknown;
    Location location;
    uint64_t mean_lifetime = 0;
  };

  SiteId site = SiteId::unknown;
  Cause cause = Cause::pins_pages;
  uint64_t bytes = 0;             // about what a fix would save
  StackId stack = StackId::none;  // of the site's stacks, the one with the most of these bytes
  std::vector<Cause> overlaps;    // other causes that name some of the same bytes

  uint64_t live_blocks = 0, live_bytes = 0;  // of the site
  uint64_t mean_age = 0;                     // of those blocks
  std::optional<Neighbour> neighbour;

  bool survivors = false;               // the site's own freed blocks, more than are live, lay beside these
  bool already_freed = false;           // blocks_trim: the allocator holds the block in a cache
  bool by_realloc = false;              // left_holes: the site is the realloc call
  uint32_t arenas = 0;                  // in how many arenas the bytes lie
  StackId released_by = StackId::none;  // raised_threshold: the stack of the release
  uint64_t threshold = 0;               // raised_threshold: the new mmap threshold
};

struct Blame {
  std::vector<Finding> findings;  // largest first
  uint64_t unblamed = 0;          // waste that no finding names, such as the padding at a heap's top
  // The causes that are nobody's fault, live_data and not_purged; largest first.
  std::vector<Finding> holdings;
  // Each wasted byte once: by its most specific cause, else by the block that last lay there.
  Profile waste;

  // The findings and the holdings, largest first.
  std::vector<Finding> all() const;
};

// The layout must be whole. `time` is that of the moment.
Blame assign_blame(const HeapLayout& heap, const Analysis& analysis, uint64_t time);

}  // namespace mprofiler::analyzer
