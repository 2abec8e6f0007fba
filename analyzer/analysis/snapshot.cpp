#include "analyzer/analysis/snapshot.h"

#include <bit>

#include "analyzer/analysis/usage.h"

namespace mprofiler::analyzer {
namespace {

uint64_t predict_after_trim(const HeapLayout& heap, const HeapUsage& usage, const Allocator& allocator) {
  uint64_t returned = 0;
  for (const RegionUsage& part : usage.regions) {
    if (part.region.kind == Region::Kind::pymalloc) continue;
    for (const Range pages : allocator.trimmable_pages(heap.blocks, part.region))
      returned += heap.resident.bytes_in(pages);
  }
  return minus_or_zero(usage.ledger.rss_anon, returned);
}

}  // namespace

Snapshot take_snapshot(Analysis& analysis, const Moment& moment) {
  analysis.trace().require_layout(moment.process);
  return take_snapshot(analysis, moment, analysis.heap_at(moment));
}

Snapshot take_snapshot(Analysis& analysis, const Moment& moment, const HeapLayout& heap) {
  analysis.trace().require_layout(moment.process);
  if (!heap.is_whole) throw Unsupported("the heap's layout is unknown: it was not read at that moment");
  const Allocator& allocator = analysis.allocator_of(heap.process);
  Snapshot snapshot{.moment = moment,
                    .moment_name = analysis.name_of(moment),
                    .usage = measure_usage(heap),
                    .blame = assign_blame(heap, analysis, moment.time),
                    .live_blocks = heap.live_blocks,
                    .live_bytes = heap.live_bytes,
                    .allocator = &allocator,
                    .displaced_blocks = heap.history.displaced_blocks,
                    .sample = heap.sample,
                    .at_sample = heap.at_sample,
                    .reading = heap.reading,
                    .is_read = heap.is_read(),
                    .stacks_are_estimated = heap.stacks_are_estimated};
  const logformat::Process& process = analysis.trace().process(moment.process);
  if (!allocator.knows_release(process)) snapshot.unknown_release = process.libc_version;
  snapshot.settings = allocator.settings_of(process, heap);
  snapshot.purging = allocator.purging(snapshot.settings);
  if (allocator.facts.has_trim && allocator.understands(process, heap)) {
    snapshot.after_trim = predict_after_trim(heap, snapshot.usage, allocator);
  }
  if (!allocator.facts.has_trim && heap.reading) {
    uint64_t returned = 0;
    heap.reading->free_runs.for_each(kAllAddresses, [&](Range run) { returned += heap.resident.bytes_in(run); });
    snapshot.after_purge = minus_or_zero(snapshot.usage.ledger.rss_anon, returned);
  }
  return snapshot;
}

std::vector<GapClass> classify_gaps(const HeapLayout& heap, const HeapUsage& usage) {
  std::vector<GapClass> classes(64);
  const auto count = [&](Range gap) {
    GapClass& size_class = classes[std::bit_width(gap.size()) - 1];
    size_class.from = std::bit_floor(gap.size());
    ++size_class.count;
    size_class.bytes += gap.size();
  };
  for (const RegionUsage& part : usage.regions) {
    if (part.region.kind == Region::Kind::mapped) continue;
    for_each_gap(heap, part.region, [&](const Stretch& stretch) { count(stretch.gap); });
  }
  std::erase_if(classes, [](const GapClass& size_class) { return size_class.count == 0; });
  return classes;
}

std::vector<SiteGrowth> holdings_of(const Analysis& analysis, const HeapLayout& heap, const Blame& blame) {
  std::map<SiteId, SiteGrowth> sites;
  for (const SiteWeight& site : rank_sites(blame.waste, analysis)) {
    sites[site.site] = {.site = site.site, .stack = site.stack, .waste = site.weight};
  }
  std::vector<StackWeight> live = live_profile(heap, analysis.trace()).stacks;
  std::ranges::copy(live_profile(heap, analysis.trace(), Scope::Source::objects).stacks, std::back_inserter(live));
  for (const SiteWeight& site : rank_sites(Profile::of(Metric::live, std::move(live)), analysis)) {
    sites[site.site] = {site.site, site.stack, site.weight, sites[site.site].waste};
  }
  std::vector<SiteGrowth> holdings;
  holdings.reserve(sites.size());
  for (const auto& entry : sites) holdings.push_back(entry.second);
  return holdings;
}

void add_growth(Snapshot& snapshot, const Moment& since, const std::vector<SiteGrowth>& earlier,
                const std::vector<SiteGrowth>& now) {
  std::map<SiteId, std::pair<SiteGrowth, SiteGrowth>> sites;
  for (const SiteGrowth& site : earlier) sites[site.site] = {site, {site.site, site.stack}};
  for (const SiteGrowth& site : now) sites[site.site].second = site;
  snapshot.since = since;
  snapshot.growth.clear();
  for (auto& entry : sites) {
    auto& [before, after] = entry.second;
    after.live_growth = static_cast<int64_t>(after.live - before.live);
    after.waste_growth = static_cast<int64_t>(after.waste - before.waste);
    snapshot.growth.push_back(after);
  }
  std::ranges::stable_sort(snapshot.growth, std::greater(), [](const SiteGrowth& site) {
    return std::abs(static_cast<double>(site.live_growth)) + std::abs(static_cast<double>(site.waste_growth));
  });
}

std::vector<Ledger> map_cells(const HeapLayout& heap, const Region& region, uint64_t cell_size) {
  std::vector<Ledger> cells;
  Region cell = region;
  for (uint64_t start = region.range.start; start < region.range.end; start += cell_size) {
    cell.range = region.range.within({start, start + cell_size});
    cells.push_back(measure_region(heap, cell).ledger);
  }
  return cells;
}

PageState state_of(const Ledger& cell) {
  if (cell.rss_anon == 0) return PageState::absent;
  if (cell.live + cell.overhead >= std::max(cell.pinned, cell.retained)) return PageState::live;
  return cell.pinned >= cell.retained ? PageState::pinned : PageState::retained;
}

}  // namespace mprofiler::analyzer
