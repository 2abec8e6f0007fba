#include "analyzer/analysis/measurement/ledger_shares.h"

namespace mprofiler::analyzer {

LedgerShares::LedgerShares(const Analysis& analysis, const HeapLayout& heap, uint64_t time)
    : analysis_(&analysis), blame_(assign_blame(heap, analysis, time)) {
  weigh_blocks(heap);
  weigh_mappings(heap);
  weights_[Figure::waste] = blame_.waste.stacks;
  auto& resident = weights_[Figure::rss_anon];
  for (const Figure part : {Figure::live, Figure::overhead, Figure::waste, Figure::other}) {
    std::ranges::copy(weights_[part], std::back_inserter(resident));
  }
}

void LedgerShares::weigh_blocks(const HeapLayout& heap) {
  struct Shares {
    uint64_t live = 0, overhead = 0, untouched = 0;
  };
  absl::flat_hash_map<StackId, Shares> by_stack;
  const RangeSet& resident = heap.resident;
  const auto weigh = [&](const Block& block) {
    const uint64_t taken = resident.bytes_in(block.extent());
    const uint64_t live = taken == block.extent().size()
                              ? block.size()
                              : resident.bytes_in({block.address, block.address + block.size()});
    Shares& shares = by_stack[block.stack];
    shares.live += live;
    shares.overhead += minus_or_zero(taken, live);
    shares.untouched += block.size() - live;
  };
  for (const BlockMap* blocks : {&heap.blocks, &heap.objects.blocks}) blocks->for_each_live(kAllAddresses, weigh);
  for (const auto& [stack, shares] : by_stack) {
    weights_[Figure::live].push_back({stack, shares.live});
    weights_[Figure::overhead].push_back({stack, shares.overhead});
    weights_[Figure::untouched].push_back({stack, shares.untouched});
  }
}

void LedgerShares::weigh_mappings(const HeapLayout& heap) {
  RangeSet rest = heap.resident_outside_regions();
  heap.mappings.for_each_live(kAllAddresses, [&](const Block& mapping) {
    weights_[Figure::other].push_back({mapping.stack, rest.remove(mapping.extent().touched_pages())});
  });
}

void LedgerShares::explain(Figure figure, MeasuredFigure& reading) const {
  const bool of_waste = metric_of(figure) == Metric::waste;
  const auto weights = weights_.find(of_waste ? Figure::waste : figure);
  Profile profile =
      Profile::of(metric_of(figure), weights == weights_.end() ? std::vector<StackWeight>() : weights->second);

  // A site's waste is what it pins, plus what is retained on its account.
  std::map<SiteId, uint64_t> pinned;
  std::map<SiteId, const Finding*> largest_finding;
  for (const Finding& finding : blame_.findings) {
    const bool pins = finding.cause == Cause::pins_pages;
    if (pins) pinned[finding.site] += finding.bytes;
    if (figure != (pins ? Figure::retained : Figure::pinned)) largest_finding.try_emplace(finding.site, &finding);
  }

  reading.lines.clear();
  for (const SiteWeight& site : rank_sites(profile, *analysis_)) {
    const uint64_t pins = std::min(pinned[site.site], site.weight);
    const uint64_t value = figure == Figure::pinned ? pins : site.weight - (figure == Figure::retained ? pins : 0);
    if (value == 0) continue;
    LineValue line{analysis_->sites().location(site.site), static_cast<double>(value)};
    const Finding* finding = largest_finding[site.site];
    if (finding != nullptr && (of_waste || (figure == Figure::rss_anon && finding->bytes >= value / 2))) {
      line.finding = *finding;
    }
    reading.lines.push_back(std::move(line));
  }
  if (!of_waste || figure == Figure::waste) reading.profile = std::move(profile);
}

}  // namespace mprofiler::analyzer
