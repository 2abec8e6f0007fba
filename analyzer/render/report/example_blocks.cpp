#include "analyzer/render/report/example_blocks.h"

namespace mprofiler::analyzer {

std::vector<Block> example_blocks(const HeapLayout& heap, const Snapshot& snapshot, const Sites& sites, size_t most) {
  struct Best {
    bool blocks_trim = false;
    double score = -1;
    Block block;
  };
  std::vector<Best> best;
  std::vector<uint32_t> slots(sites.count());  // by site: the index in `best`, plus one
  for (const Finding& finding : snapshot.blame.findings) {
    if (best.size() == most || slots[index_of(finding.site)] != 0) continue;
    best.push_back({finding.cause == Cause::blocks_trim});
    slots[index_of(finding.site)] = best.size();
  }

  for (const RegionUsage& usage : snapshot.usage.regions) {
    uint64_t covered = usage.region.range.start;
    double pinned_nearby = 0;  // fades with each block, so that a typical place wins over an outlier
    heap.blocks.for_each_page(usage.region.range, [&](std::span<const Block> blocks) {
      for (const Block& block : blocks) {
        if (block.state == Block::State::freed) continue;
        const Range gap{std::exchange(covered, block.end()), block.extent().start};
        pinned_nearby = 0.9 * pinned_nearby + static_cast<double>(minus_or_zero(gap.size(), gap.whole_pages().size()));
        const uint32_t slot = slots[index_of(sites.of(block.stack))];
        if (slot == 0) continue;
        Best& of_site = best[slot - 1];
        const double score = of_site.blocks_trim ? static_cast<double>(gap.size()) : block.live() ? pinned_nearby : -1;
        if (score > of_site.score) std::tie(of_site.score, of_site.block) = std::pair(score, block);
      }
    });
  }

  std::vector<Block> blocks;
  for (const Best& of_site : best) {
    if (of_site.score >= 0) blocks.push_back(of_site.block);
  }
  return blocks;
}

}  // namespace mprofiler::analyzer
