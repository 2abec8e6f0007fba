#include "analyzer/analysis/blame_sheet.h"

namespace mprofiler::analyzer {

void BlameSheet::add(const Charge& charge) {
  if (charge.bytes <= 0) return;
  SiteEntry& entry = entries_[{sites_->of(charge.stack), charge.cause}];
  entry.bytes += charge.bytes;
  if (charge.already_freed) entry.already_freed_bytes += charge.bytes;
  if (charge.by_realloc) entry.realloc_bytes += charge.bytes;
  if (charge.is_thread_cache) entry.thread_cache_bytes += charge.bytes;
  entry.overlaps |= charge.overlaps;
  if (entry.arenas == 0 || entry.last_arena != charge.arena) ++entry.arenas;
  entry.last_arena = charge.arena;
  StackEntry& stack = entry.stacks[charge.stack];
  stack.bytes += charge.bytes;
  stack.raise = charge.raise;
  if (charge.exclusive > 0) exclusive_[charge.stack] += charge.exclusive;
}

void BlameSheet::charge_pinned(uint32_t arena) {
  for (const StackId stack : pinning_stacks_) {
    const double bytes = std::exchange(by_stack_[index_of(stack)].pinned, 0);
    add({.stack = stack, .cause = Cause::pins_pages, .bytes = bytes, .exclusive = bytes, .arena = arena});
  }
  pinning_stacks_.clear();
}

void BlameSheet::add_unblamed(const Gap* gap, double bytes) {
  if (bytes == 0) return;
  const auto add_to = [&](StackId stack, double part) {
    unblamed_ += part;
    exclusive_[stack] += part;
    unblamed_by_stack_[stack] += part;
  };
  if (gap == nullptr || gap->occupied == 0) return add_to(StackId::none, bytes);
  gap->for_each_occupant([&](const Block& freed, double share) { add_to(freed.stack, share * bytes); });
}

void BlameSheet::add_overlap(const Block& block, Cause cause) {
  entries_[{sites_->of(block.stack), Cause::pins_pages}].overlaps |= bit_of(cause);
}

void BlameSheet::add_live(const Block& block, const BlockBytes& bytes) {
  StackSums& sums = by_stack_[index_of(block.stack)];
  sums.resident_live += bytes.live;
  const bool is_for_alignment = block.is_overaligned() && block.slack < 2 * block.alignment();
  (is_for_alignment ? sums.alignment : sums.rounding) += bytes.overhead;
  LiveEntry& entry = live_[index_of(sites_->of(block.stack))];
  entry.padding += bytes.padding;
  entry.slab_ends += bytes.slab_end;
  entry.slack += block.slack;
  if (block.placement == Placement::mapped) entry.mapped_overhead += bytes.overhead;
  ++entry.blocks;
  entry.bytes += block.size();
  entry.total_age += static_cast<double>(minus_or_zero(time_, block.time));
}

bool BlameSheet::add_live(const SolidRun& run) {
  if (run.latest_time > time_) return false;
  for (const SolidRun::Share& share : run.shares) {
    StackSums& sums = by_stack_[index_of(share.as_one.stack)];
    sums.resident_live += share.requested;
    sums.rounding += share.extents - share.requested;
    LiveEntry& entry = live_[index_of(sites_->of(share.as_one.stack))];
    entry.slack += share.as_one.usable - share.requested;
    entry.blocks += share.blocks;
    entry.bytes += share.requested;
    entry.total_age += static_cast<double>(share.blocks) * static_cast<double>(time_) - share.sum_of_times;
  }
  return true;
}

inline BlameSheet::NeighbourEntry& BlameSheet::neighbours_of(SiteId live, SiteId freed) {
  if (last_neighbour_entry_ == nullptr || last_neighbours_ != std::pair(live, freed)) {
    last_neighbours_ = {live, freed};
    last_neighbour_entry_ = &neighbours_[live][freed];
  }
  return *last_neighbour_entry_;
}

void BlameSheet::add_neighbours(const Gap& gap, const Block* below, const Block* above) {
  gap.for_each_occupant([&](const Block& freed, double share) {
    // A reading finds a few freed blocks in caches, but not when they lived.
    if (freed.call == Call::none) return;
    const double bytes = share * static_cast<double>(gap.resident);
    live_[index_of(sites_->of(freed.stack))].freed_bytes += bytes;
    // Only an arena's allocator looks for the size plus the alignment. The others have aligned size classes.
    if (freed.is_overaligned() && freed.placement != Placement::unknown) {
      AlignedHoles& holes = aligned_holes_[sites_->of(freed.stack)];
      holes.bytes += bytes;
      holes.smallest = std::min(holes.smallest, freed.usable);
      holes.largest = std::max(holes.largest, freed.usable);
      holes.stack = freed.stack;
      holes.threads.insert(freed.thread);
    }
    for (const Block* block : {below, above}) {
      if (block == nullptr) continue;
      NeighbourEntry& entry = neighbours_of(sites_->of(block->stack), sites_->of(freed.stack));
      entry.bytes += bytes;
      entry.weighted_lifetime += bytes * freed.lifetime;
    }
  });
}

Variety BlameSheet::variety_of(SiteId site, Cause cause, const SiteEntry& entry) const {
  // glibc rounds up by less than this, and the other allocators do so for small blocks.
  constexpr uint64_t kUsualSlack = 16;
  const LiveEntry& live = live_[index_of(site)];
  const auto is_most = [&](auto bytes) { return static_cast<double>(bytes) > entry.bytes / 2; };
  if (cause == Cause::alignment || (cause == Cause::pins_pages && is_most(live.padding))) return Variety::padding;
  if (const auto holes = aligned_holes_.find(site); cause == Cause::left_holes && holes != aligned_holes_.end()) {
    return holes->second.have_one_size() && is_most(holes->second.bytes) ? Variety::unfit_holes : Variety::plain;
  }
  if (cause == Cause::pins_pages && is_most(live.slab_ends)) return Variety::size_class;
  if (is_most(entry.thread_cache_bytes)) return Variety::thread_cache;
  if (cause != Cause::rounding) return Variety::plain;
  if (is_most(live.mapped_overhead)) return Variety::own_pages;
  return live.slack > kUsualSlack * live.blocks ? Variety::size_class : Variety::plain;
}

std::vector<std::string> BlameSheet::types_of(const SiteEntry& entry) const {
  constexpr double kLeastShare = 0.15;
  std::map<std::string, double> sums;
  for (const auto& [stack, part] : entry.stacks) types_->add_shares(stack, std::round(part.bytes), sums);
  std::vector<std::string> types;
  for (const auto& [name, bytes] : sums) {
    if (bytes >= kLeastShare * entry.bytes) types.push_back(name);
  }
  std::ranges::stable_sort(types, std::greater(), [&](const std::string& name) { return sums[name]; });
  return types;
}

// Hash tables differ in order from run to run, so every choice below breaks ties by id.
Finding BlameSheet::make_finding(SiteId site, Cause cause, const SiteEntry& entry) const {
  const auto by_bytes = [](const auto& pair) { return std::pair(pair.second.bytes, ~index_of(pair.first)); };
  Finding finding{.site = site,
                  .cause = cause,
                  .variety = variety_of(site, cause, entry),
                  .bytes = to_count(entry.bytes),
                  .arenas = entry.arenas};
  const auto& [stack, heaviest] = *std::ranges::max_element(entry.stacks, {}, by_bytes);
  finding.stack = stack;
  finding.is_of_objects = types_ != nullptr;
  if (finding.is_of_objects) finding.types = types_of(entry);
  if (heaviest.raise != nullptr) {
    finding.released_by = heaviest.raise->released_by;
    finding.threshold = heaviest.raise->threshold;
  }
  finding.already_freed = entry.already_freed_bytes > entry.bytes / 2;
  finding.by_realloc = entry.realloc_bytes > entry.bytes / 2;
  for (size_t other = 0; other < kCauseCount; ++other) {
    if ((entry.overlaps & bit_of(static_cast<Cause>(other))) != 0)
      finding.overlaps.push_back(static_cast<Cause>(other));
  }

  const LiveEntry& live = live_[index_of(site)];
  finding.live_blocks = live.blocks;
  finding.live_bytes = live.bytes;
  if (live.blocks != 0) finding.mean_age = to_count(live.total_age / static_cast<double>(live.blocks));
  const auto neighbours = neighbours_.find(site);
  if (neighbours != neighbours_.end() && (cause == Cause::pins_pages || cause == Cause::blocks_trim)) {
    const auto& [other, largest] = *std::ranges::max_element(neighbours->second, {}, by_bytes);
    finding.neighbour = {.site = other,
                         .location = sites_->location(other),
                         .mean_lifetime = to_count(largest.weighted_lifetime / largest.bytes)};
    finding.survivors = live.blocks != 0 && live.freed_bytes > static_cast<double>(live.bytes);
  }
  return finding;
}

void BlameSheet::add_holdings(Cause cause, const std::map<StackId, double>& bytes, Blame& blame) const {
  absl::flat_hash_map<SiteId, SiteEntry> sites;
  for (const auto& [stack, share] : bytes) {
    SiteEntry& entry = sites[sites_->of(stack)];
    entry.bytes += share;
    entry.stacks[stack].bytes = share;
  }
  for (const auto& [site, entry] : sites) {
    if (entry.bytes >= 1) blame.holdings.push_back(make_finding(site, cause, entry));
  }
}

// Each thread may have an arena of its own, and would leave one hole there whatever the alignment.
void BlameSheet::add_aligned_holes(Blame& blame) const {
  for (const auto& [site, holes] : aligned_holes_) {
    const uint64_t bytes = minus_or_zero(to_count(holes.bytes), holes.largest * holes.threads.size());
    if (bytes == 0 || !holes.have_one_size()) continue;
    const LiveEntry& live = live_[index_of(site)];
    blame.aligned_holes.push_back({.site = site,
                                   .cause = Cause::alignment,
                                   .variety = Variety::unfit_holes,
                                   .bytes = bytes,
                                   .stack = holes.stack,
                                   .live_blocks = live.blocks,
                                   .live_bytes = live.bytes});
  }
}

std::map<StackId, double> BlameSheet::sums_by_stack(uint64_t StackSums::*sum) const {
  std::map<StackId, double> sums;
  for (uint32_t stack = 0; stack < by_stack_.size(); ++stack) {
    if (const uint64_t bytes = by_stack_[stack].*sum) sums[StackId{stack}] = static_cast<double>(bytes);
  }
  return sums;
}

Blame BlameSheet::finish() const {
  Blame blame{.unblamed = to_count(unblamed_)};
  for (const auto& [key, entry] : entries_) {
    if (entry.bytes >= 1) blame.findings.push_back(make_finding(key.first, key.second, entry));
  }
  add_holdings(Cause::live_data, sums_by_stack(&StackSums::resident_live), blame);
  add_holdings(Cause::rounding, sums_by_stack(&StackSums::rounding), blame);
  add_holdings(Cause::alignment, sums_by_stack(&StackSums::alignment), blame);
  add_holdings(Cause::not_purged, {unblamed_by_stack_.begin(), unblamed_by_stack_.end()}, blame);
  add_aligned_holes(blame);
  rank(blame.findings);
  rank(blame.holdings);
  for (uint32_t stack = 0; stack < by_stack_.size(); ++stack) {
    const StackSums& sums = by_stack_[stack];
    if (const uint64_t bytes = sums.resident_live + sums.rounding + sums.alignment) {
      blame.taken.push_back({StackId{stack}, bytes});
    }
  }

  // Rounding the running sum keeps the total right when many stacks have fractions.
  std::vector<std::pair<StackId, double>> shares(exclusive_.begin(), exclusive_.end());
  std::ranges::sort(shares);
  std::vector<StackWeight> weights;
  double sum = 0;
  for (const auto& [stack, bytes] : shares) {
    const uint64_t before = to_count(sum);
    sum += bytes;
    weights.push_back({stack, to_count(sum) - before});
  }
  blame.waste = Profile::of(Metric::waste, std::move(weights));
  return blame;
}

}  // namespace mprofiler::analyzer
