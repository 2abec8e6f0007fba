// Everything about one process at one moment: ledger, blame, layout.
#pragma once

#include "analyzer/analysis/blame.h"
#include "analyzer/layout/ledger.h"

namespace mprofiler::analyzer {

// The gaps of at least `from` and less than twice `from` bytes.
struct GapClass {
  uint64_t from = 0;
  uint64_t count = 0, bytes = 0;
};

// Leak or fragmentation: what a site held, and the waste given to it, now and at an earlier moment.
struct SiteGrowth {
  SiteId site = SiteId::unknown;
  StackId stack = StackId::none;
  uint64_t live = 0, waste = 0;
  int64_t live_growth = 0, waste_growth = 0;
};

struct Snapshot {
  Moment moment;
  std::string moment_name;  // as Analysis::name_of gives it
  HeapUsage usage;          // ledger, ratios and regions
  Blame blame;
  std::string unknown_release;          // of the allocator; empty if it is known
  std::optional<uint64_t> after_trim;   // RssAnon after malloc_trim(0), if the allocator has that call
  std::optional<uint64_t> after_purge;  // the same for the other allocators, where a reading shows their free runs
  uint64_t live_blocks = 0, live_bytes = 0;
  std::vector<GapClass> gaps;  // empty, unless the caller sets it with classify_gaps

  // What the figures rest on; see HeapLayout.
  const Allocator* allocator = nullptr;
  Environment settings;  // of the allocator
  Purging purging = Purging::unknown;
  uint64_t displaced_blocks = 0;
  std::shared_ptr<const PageSample> sample;
  bool at_sample = false;
  std::shared_ptr<const Reading> reading;
  bool is_read = false, stacks_are_estimated = false;

  std::optional<Moment> since;     // set by add_growth
  std::vector<SiteGrowth> growth;  // largest change first
};

// Throws Unsupported if the trace does not give the layout at that moment; see Analysis::nearest_layout.
Snapshot take_snapshot(Analysis& analysis, const Moment& moment);
// For a heap that the caller has at hand, from Analysis::heap_at or in an observer. It replays nothing.
Snapshot take_snapshot(Analysis& analysis, const Moment& moment, const HeapLayout& heap);

// Ascending, and only classes that occur. It takes a pass over all blocks.
std::vector<GapClass> classify_gaps(const HeapLayout& heap, const HeapUsage& usage);

// What add_growth compares: the live bytes and the waste of each site.
std::vector<SiteGrowth> holdings_of(const Analysis& analysis, const HeapLayout& heap, const Blame& blame);
void add_growth(Snapshot& snapshot, const Moment& since, const std::vector<SiteGrowth>& earlier,
                const std::vector<SiteGrowth>& now);

// A heap map: the ledger of each run of `cell_size` bytes of a region; of each page if that is its size. `cell_size`
// is a multiple of that. Bytes of a cell beyond its rss_anon are not resident. To zoom, narrow region.range. The
// blocks themselves come from HeapLayout::blocks.
std::vector<Ledger> map_cells(const HeapLayout& heap, const Region& region, uint64_t cell_size);

enum class PageState : uint8_t { absent, live, pinned, retained };

// For a cell: absent if none of it is resident, else whichever most of its resident bytes are.
PageState state_of(const Ledger& cell);

}  // namespace mprofiler::analyzer
