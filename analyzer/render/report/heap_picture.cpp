#include "analyzer/render/report/heap_picture.h"

#include <absl/container/flat_hash_set.h>

#include "analyzer/layout/solid_run.h"

namespace mprofiler::analyzer {
namespace {

// The pinned bytes near a block count less with each block in between, so that a typical place wins over an outlier.
constexpr double kFading = 0.9;

// It stops short of the subnormal numbers, with which a processor is a hundred times slower.
double faded(double bytes, double factor) {
  constexpr double kFaintest = 1e-300;
  return bytes == 0 ? 0 : std::max(bytes * factor, kFaintest);
}

// One block for each site of the first `most` findings that has any, in their order: the one above the largest gap if
// it blocks trimming, and otherwise one amid many small gaps. A block that the allocator caches counts only in the
// first case.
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

  const auto offer = [&](const Block& block, uint64_t gap, double pinned_nearby) {
    const uint32_t slot = slots[index_of(sites.of(block.stack))];
    if (slot == 0) return;
    Best& of_site = best[slot - 1];
    const double score = of_site.blocks_trim ? static_cast<double>(gap) : block.live() ? pinned_nearby : -1;
    if (score > of_site.score) std::tie(of_site.score, of_site.block) = std::pair(score, block);
  };
  for (const RegionUsage& usage : snapshot.usage.regions) {
    const BlockMap& blocks = heap.blocks_at(usage.region.range.start);
    uint64_t covered = usage.region.range.start;
    double pinned_nearby = 0;
    const auto offer_page = [&](std::span<const Block> page) {
      for (const Block& block : page) {
        if (block.state == Block::State::freed) continue;
        const Range gap{std::exchange(covered, block.end()), block.extent().start};
        pinned_nearby =
            faded(pinned_nearby, kFading) + static_cast<double>(minus_or_zero(gap.size(), gap.whole_pages().size()));
        offer(block, gap.size(), pinned_nearby);
      }
    };
    const auto offer_run = [&](const SolidRun& run) {
      for (const SolidRun::Share& share : run.shares) {
        offer(*share.first, 0, faded(pinned_nearby, std::pow(kFading, share.blocks_before + 1)));
      }
      pinned_nearby = faded(pinned_nearby, std::pow(kFading, run.blocks));
      covered = run.range.end;
      return true;
    };
    split_at_solid_runs(
        blocks, usage.region.range, [&](Range part) { blocks.for_each_page(part, offer_page); }, offer_run);
  }

  std::vector<Block> blocks;
  for (const Best& of_site : best) {
    if (of_site.score >= 0) blocks.push_back(of_site.block);
  }
  return blocks;
}

constexpr size_t kNotableSites = 24, kExampleBlocks = 30;

// In 255ths, and never 0 for something.
uint64_t share_of_cell(uint64_t bytes, uint64_t cell) {
  return bytes == 0 ? 0 : std::max<uint64_t>(to_count(255 * static_cast<double>(bytes) / static_cast<double>(cell)), 1);
}

}  // namespace

HeapPicture::HeapPicture(const Analysis& analysis, const HeapLayout& heap, const Snapshot& snapshot,
                         const std::vector<SiteId>& notable, uint64_t most_cells, CellMemory& cells)
    : analysis_(&analysis),
      heap_(&heap),
      snapshot_(&snapshot),
      cells_(&cells),
      bits_(analysis.sites().count()),
      mentioned_(analysis.sites().count()) {
  size_t bit = 0;
  for (const SiteId site : notable) {
    if (bits_[index_of(site)] != 0 || bit == kNotableSites) continue;
    bits_[index_of(site)] = 1U << bit++;
    grid_["notable"].add(index_of(site));
  }
  uint64_t bytes = 0;
  for (const RegionUsage& usage : snapshot.usage.regions) bytes += usage.region.range.size();
  while (bytes / cell_size_ > most_cells) cell_size_ *= 2;
  grid_["cell.size"].add(cell_size_);
  grid_["page.size"].add(page_size());
  for (const RegionUsage& usage : snapshot.usage.regions) add_region(usage);
  std::ranges::stable_sort(pinned_, std::greater(), &PinnedCell::bytes);
  for (const Block& block : example_blocks(heap, snapshot, analysis.sites(), kExampleBlocks)) {
    examples_.push_back(block.address);
    grid_["telling.site"].add(index_of(analysis.sites().of(block.stack)));
    grid_["telling.stack"].add(index_of(block.stack));
    grid_["telling.from"].add_near(block.extent().start);
    grid_["telling.to"].add_near(block.end());
    grid_["telling.cached"].add(block.live() ? 0 : 1);
    grid_.used_ids.stacks.push_back(block.stack);
  }
}

void HeapPicture::add_region(const RegionUsage& usage) {
  const Region& region = usage.region;
  grid_["region.start"].add_near(region.range.start);
  grid_["region.size"].add(region.range.size());
  grid_["region.kind"].add(static_cast<uint64_t>(region.kind));
  grid_["region.arena"].add(region.arena);
  grid_["region.live"].add(usage.ledger.live);
  grid_["region.waste"].add(usage.ledger.waste());
  grid_["region.resident"].add(usage.ledger.rss_anon);
  add_cells(region);
}

void HeapPicture::add_cells(const Region& region) {
  const std::pair<PartColumn&, uint64_t Ledger::*> shares[] = {{grid_["cell.live"], &Ledger::live},
                                                               {grid_["cell.overhead"], &Ledger::overhead},
                                                               {grid_["cell.pinned"], &Ledger::pinned},
                                                               {grid_["cell.retained"], &Ledger::retained},
                                                               {grid_["cell.untouched"], &Ledger::untouched}};
  PartColumn &largest = grid_["cell.site"], &present = grid_["cell.present"], &ages = grid_["cell.age"];
  const uint64_t now = snapshot_->moment.time;
  cells_->for_each_cell(*heap_, region, cell_size_, [&](Range cell, const CellContents& contents) {
    const Ledger& ledger = contents.ledger;
    for (const auto& [column, line] : shares) column.add(share_of_cell(ledger.*line, cell.size()));
    if (ledger.waste() != 0 && ledger.live != 0) pinned_.push_back({ledger.waste(), cell});

    uint32_t notable = 0;
    for (const SiteId site : contents.sites) notable |= bits_[index_of(site)];
    if (!contents.sites.empty() && !mentioned_[index_of(contents.largest)]) {
      mentioned_[index_of(contents.largest)] = true;
      grid_.used_ids.sites.push_back(contents.largest);
    }
    largest.add(index_of(contents.largest));
    present.add(notable);
    // In 255ths of the time since the recording began.
    ages.add(contents.sites.empty() ? 0 : share_of_cell(minus_or_zero(now, contents.mean_time), now));
  });
}

RangeSet HeapPicture::choose_detail(uint64_t most_blocks, const std::vector<uint64_t>& focus) const {
  constexpr uint64_t kContext = 48 * kKiB, kWidestCell = 256 * kKiB;
  RangeSet detail;
  if (heap_->live_blocks + heap_->objects.live_blocks <= most_blocks) {
    for (const RegionUsage& usage : snapshot_->usage.regions) detail.add(usage.region.range);
    return detail;
  }
  // A part of the heap is no use for the whole picture, so a smaller one does as well.
  most_blocks /= 4;
  uint64_t blocks = 0;
  const auto add = [&](Range range) {
    if (blocks >= most_blocks) return;
    range = Range{minus_or_zero(range.start, kContext), range.end + kContext}.touched_pages();
    for (const Range added : missing_from(detail, range)) {
      blocks +=
          measure_occupancy(heap_->blocks, added).blocks + measure_occupancy(heap_->objects.blocks, added).blocks + 1;
    }
    detail.add(range);
  };
  for (size_t rank = 0; rank < std::max({examples_.size(), focus.size(), pinned_.size()}); ++rank) {
    if (rank < examples_.size()) add({examples_[rank], examples_[rank] + 1});
    if (rank < focus.size() && kAllAddresses.contains(focus[rank])) add({focus[rank], focus[rank] + 1});
    if (rank >= pinned_.size()) continue;
    const Range cell = pinned_[rank].range;
    add(cell.within({cell.start, cell.start + kWidestCell}));
  }
  return detail;
}

void HeapPicture::add_blocks(Part& part, const RangeSet& detail) const {
  // Most blocks differ from many others only in address and time, so the rest is stored once, as a shape.
  using Shape = std::tuple<StackId, ThreadId, uint64_t, uint32_t, Placement>;
  absl::flat_hash_map<Shape, uint64_t> shapes;
  absl::flat_hash_set<StackId> stacks;
  absl::flat_hash_set<ThreadId> threads;
  const auto add_shape = [&](const Block& block) {
    const SiteId site = analysis_->sites().of(block.stack);
    part["shape.stack"].add(index_of(block.stack));
    part["shape.site"].add(index_of(site));
    part["shape.thread"].add(index_of(block.thread));
    part["shape.size"].add(block.size());
    part["shape.slack"].add(block.slack);
    part["shape.header"].add(block.address - block.extent().start);
    if (threads.insert(block.thread).second) part.used_ids.threads.push_back(block.thread);
    if (!stacks.insert(block.stack).second) return;
    part.used_ids.stacks.push_back(block.stack);
    part.used_ids.sites.push_back(site);
  };

  PartColumn &gaps = part["block.gap"], &shape_ids = part["block.shape"], &times = part["block.time"];
  uint64_t covered = 0;
  detail.for_each(kAllAddresses, [&](Range range) {
    part["detail.start"].add_near(range.start);
    part["detail.size"].add(range.size());
    heap_->resident.for_each(range, [&](Range run) {
      part["resident.start"].add_near(run.start);
      part["resident.size"].add(run.size());
    });
    heap_->for_each_block_or_object(range, [&](const Block& block, Range) {
      if (block.address < covered) return;
      const auto [shape, added] =
          shapes.try_emplace({block.stack, block.thread, block.usable, block.slack, block.placement}, shapes.size());
      if (added) add_shape(block);
      gaps.add(block.address - covered);
      shape_ids.add(shape->second);
      times.add_near(block.time / 1000);
      covered = block.end();
    });
  });
}

Part HeapPicture::draw(uint64_t most_blocks, const std::vector<uint64_t>& focus) const {
  Part part = grid_;
  add_blocks(part, choose_detail(most_blocks, focus));
  part["complete"].add(heap_->live_blocks + heap_->objects.live_blocks <= most_blocks ? 1 : 0);
  return part;
}

}  // namespace mprofiler::analyzer
