#include "analyzer/layout/solid_run.h"

#include "analyzer/layout/occupancy.h"

namespace mprofiler::analyzer {
namespace {

// False if the run cannot have this block.
bool extend(SolidRun& run, const Block& block) {
  // With more, summing by stack saves too little.
  constexpr size_t kMostStacks = 24;
  const Range extent = block.extent();
  if (run.blocks == 0) run.range = {extent.start, extent.start};
  if (!block.live() || block.usable == 0 || extent.start != run.range.end || block.is_overaligned() ||
      block.placement == Placement::mapped)
    return false;
  size_t at = 0;
  while (at < run.shares.size() && run.shares[at].as_one.stack != block.stack) ++at;
  if (at == kMostStacks) return false;
  if (at == run.shares.size()) run.shares.push_back({.first = &block, .as_one = block, .blocks_before = run.blocks});
  SolidRun::Share& share = run.shares[at];
  share.requested += block.size();
  if (share.blocks++ != 0) share.as_one.usable += block.usable;
  share.extents += extent.size();
  share.sum_of_times += static_cast<double>(static_cast<int64_t>(block.time));
  ++run.blocks;
  run.latest_time = std::max(run.latest_time, block.time);
  run.range.end = extent.end;
  return true;
}

SolidRun find_solid_run(const BlockMap& blocks, Range leaf, const BlockSpan& span) {
  if (span.first == nullptr || span.gaps != 0) return {};
  const Range pages = Range{span.first->end(), span.last->extent().start}.whole_pages();
  SolidRun run;
  bool is_solid = true;
  blocks.for_each_page(pages.within(leaf), [&](std::span<const Block> page) {
    for (size_t at = 0; is_solid && at < page.size() && page[at].end() <= pages.end; ++at) {
      if (page[at].extent().start >= pages.start) is_solid = extend(run, page[at]);
    }
  });
  return is_solid ? run : SolidRun();
}

}  // namespace

void split_at_solid_runs(const BlockMap& blocks, Range range, FunctionRef<void(Range)> visit_rest,
                         FunctionRef<bool(const SolidRun&)> take) {
  uint64_t done = range.start;
  blocks.for_each_leaf(range, [&](Range leaf, LeafNotes* notes) {
    if (notes == nullptr) return;
    if (!notes->solid_run) notes->solid_run = find_solid_run(blocks, leaf, span_of_leaf(blocks, leaf, *notes));
    const SolidRun& run = *notes->solid_run;
    if (run.range.empty()) return;
    visit_rest({done, run.range.start});
    done = take(run) ? run.range.end : run.range.start;
  });
  visit_rest({done, range.end});
}

}  // namespace mprofiler::analyzer
