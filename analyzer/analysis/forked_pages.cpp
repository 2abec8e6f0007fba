#include "analyzer/analysis/forked_pages.h"

#include "analyzer/layout/occupancy.h"

namespace mprofiler::analyzer {
namespace {

// Of `pages`, those that hold part of a block which both processes have from before the fork.
RangeSet inherited_among(const RangeSet& pages, const BlockMap& own, const BlockMap& relatives, bool knows_times) {
  RangeSet inherited;
  pages.for_each(kAllAddresses, [&](Range run) {
    Range last;
    for_each_extent(own, run, [&](const Block& block, Range part) {
      if (part.end <= last.end) return;
      const Block* twin = relatives.find(block.address);
      if (twin == nullptr || !twin->live() || twin->usable != block.usable || (knows_times && twin->time != block.time))
        return;
      inherited.add(last = part.touched_pages());
    });
  });
  return inherited;
}

void credit_copies(const RangeSet& pages, const BlockMap& blocks, FunctionRef<double(Range)> weigh,
                   std::map<StackId, double>& bytes) {
  pages.for_each(kAllAddresses, [&](Range run) {
    absl::flat_hash_map<StackId, uint64_t> extents;
    uint64_t used = 0;
    for_each_extent(blocks, run, [&](const Block& block, Range part) {
      extents[block.stack] += part.size();
      used += part.size();
    });
    const double per_byte = weigh(run) / static_cast<double>(used | 1);
    for (const auto& [stack, size] : extents) bytes[stack] += per_byte * static_cast<double>(size);
  });
}

}  // namespace

RangeSet pages_still_shared(const ForkSide& child, const ForkSide& relative) {
  return common_part(child.shared, relative.shared);
}

RangeSet claim_copied_pages(const ForkSide& child, const ProcessShare& share, const ForkSide& relative,
                            uint64_t family_size, FindingList& findings) {
  RangeSet in_both = common_part(child.heap.resident, relative.heap.resident);
  const uint64_t still_shared = in_both.remove(pages_still_shared(child, relative));

  // If the relative wrote to a page, the old copy may still be shared among several of its children.
  const uint64_t shared = common_part(child.heap.resident, child.shared).bytes();
  const uint64_t known_pss = minus_or_zero(share.rss_anon, shared) + still_shared / family_size;
  const double shared_weight = std::min(
      static_cast<double>(minus_or_zero(share.anon, known_pss)) / static_cast<double>((shared - still_shared) | 1),
      1.0);
  const auto weigh = [&](Range run) {
    return static_cast<double>(run.size()) - static_cast<double>(child.shared.bytes_in(run)) * (1 - shared_weight);
  };

  RangeSet copied;
  std::map<StackId, double> bytes;
  const auto lists_of = [](const HeapLayout& heap) {
    return std::array{&heap.blocks, &heap.objects.blocks, &heap.mappings};
  };
  const auto own = lists_of(child.heap), relatives = lists_of(relative.heap);
  for (size_t list = 0; list < own.size(); ++list) {
    RangeSet candidates = in_both;
    // A page of an arena that has none of the inherited objects was put to new use.
    for (const Range arena : child.heap.objects.arenas) {
      if (own[list] == &child.heap.mappings) candidates.remove(arena);
    }
    const RangeSet pages = inherited_among(candidates, *own[list], *relatives[list], !child.heap.is_read());
    // Where blocks come from a reading, only the process that allocated them knows their stacks.
    credit_copies(pages, *(child.heap.is_read() ? relatives : own)[list], weigh, bytes);
    in_both.remove(pages);
    pages.for_each(kAllAddresses, [&](Range run) { copied.add(run); });
  }
  for (const auto& [stack, sum] : bytes)
    findings.add({.cause = Cause::copied_pages, .bytes = to_count(sum), .stack = stack});
  return copied;
}

}  // namespace mprofiler::analyzer
