#include "analyzer/analysis/finding_list.h"

#include "analyzer/allocators/known_allocators.h"

namespace mprofiler::analyzer {
namespace {

constexpr uint64_t Finding::*kAddedUp[] = {&Finding::bytes, &Finding::dirty, &Finding::locked, &Finding::ended,
                                           &Finding::unjoined};

}  // namespace

void FindingList::merge(Finding part) {
  // A site can map memory for more than one purpose. Of the other causes, the largest part decides the variety.
  Entry& entry = entries_[{part.site, part.cause, part.cause == Cause::mapping ? part.variety : Variety::plain}];
  if (std::exchange(entry.last_process, process_) != process_) {
    ++entry.processes;
    entry.count_in_process = 0;
  }
  // Every part in one process has the same blocks, or the same objects.
  if (std::exchange(entry.counted_in[part.is_of_objects ? 1 : 0], process_) != process_) {
    entry.sums.live_blocks += part.live_blocks;
    entry.sums.live_bytes += part.live_bytes;
  }
  for (const auto member : kAddedUp) entry.sums.*member += part.*member;
  // Processes often map the same things, but never share a thread.
  entry.count_in_process += part.count;
  uint64_t& count = entry.sums.count;
  count = part.cause == Cause::thread_stacks ? count + part.count : std::max(count, entry.count_in_process);
  if (part.bytes > entry.largest.bytes) entry.largest = std::move(part);
}

void FindingList::add(Finding part) {
  if (part.bytes == 0) return;
  part.site = sites_->of(part.stack);
  resident_.push_back({part.stack, part.bytes});
  if (part.cause == Cause::shared_memory) shared_.push_back(resident_.back());
  merge(std::move(part));
}

// Holes that were all in use at once are not the alignment's fault, so it gets at most what the heap has beyond its
// peak.
std::set<SiteId> FindingList::add_aligned_holes(const Blame& blame, uint64_t peak_live) {
  uint64_t heap = blame.waste.total;
  for (const StackWeight& entry : blame.taken) heap += entry.weight;
  std::set<SiteId> sites;
  for (Finding holes : blame.aligned_holes) {
    const uint64_t beyond_peak = minus_or_zero(heap, peak_live);
    if (beyond_peak < holes.bytes / 2) continue;
    holes.bytes = std::min(holes.bytes, beyond_peak);
    const bool has_blocker = std::ranges::any_of(blame.findings, [&](const Finding& other) {
      return other.cause == Cause::blocks_trim && other.neighbour && other.neighbour->site == holes.site;
    });
    if (has_blocker) holes.overlaps = {Cause::blocks_trim};
    sites.insert(holes.site);
    merge(std::move(holes));
  }
  return sites;
}

void FindingList::add_heap(const Blame& blame, uint64_t peak_live, const Allocator& allocator, Purging purging) {
  const std::set<SiteId> aligned = add_aligned_holes(blame, peak_live);
  for (Finding finding : blame.findings) {
    const bool names_holes = finding.cause == Cause::left_holes || finding.cause == Cause::raised_threshold;
    if (names_holes && aligned.contains(finding.site)) continue;
    if (finding.variety != Variety::plain && finding.variety != Variety::thread_cache)
      finding.cause = finding.variety == Variety::size_class ? Cause::rounding : Cause::alignment;
    merge(std::move(finding));
  }
  for (Finding holding : blame.holdings) {
    holding.allocator = holding.is_of_objects ? &pymalloc_allocator() : &allocator;
    holding.purging = holding.is_of_objects ? holding.allocator->purging({}) : purging;
    merge(std::move(holding));
  }
  resident_.insert(resident_.end(), blame.taken.begin(), blame.taken.end());
  resident_.insert(resident_.end(), blame.waste.stacks.begin(), blame.waste.stacks.end());
}

std::vector<Finding> FindingList::ranked() const {
  std::vector<Finding> findings;
  findings.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) {
    Finding& finding = findings.emplace_back(entry.largest);
    for (const auto member : kAddedUp) finding.*member = entry.sums.*member;
    for (const auto member : {&Finding::live_blocks, &Finding::live_bytes, &Finding::count})
      finding.*member = entry.sums.*member;
    finding.processes = entry.processes;
  }
  rank(findings);
  return findings;
}

}  // namespace mprofiler::analyzer
