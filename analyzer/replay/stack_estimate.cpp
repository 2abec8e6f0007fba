#include "analyzer/replay/stack_estimate.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <map>
#include <optional>

#include "analyzer/trace/python_sites.h"

namespace mprofiler::analyzer {
namespace {

using logformat::size_class_of;

// Enough for the shares of a few sites to be about right, and few enough to stay near in address.
constexpr size_t kLendersPerGroup = 64;
// By chance, samples can stand for too few blocks, but hardly ever by more than this factor.
constexpr double kMostShortfall = 4;
// A stretch without a sample is hardly ever longer than this many times the most that one can stand for.
constexpr double kLongestGap = 10;
// Blocks that no live sample stands for go to a site that made nearly all the freed samples of their size. A handful
// of blocks could be anyone's, and a handful of samples shows nothing.
constexpr double kNearlyAll = 0.95;
constexpr uint64_t kHandful = 16;

// How full a block's page is. A level without samples joins the other of its pair.
enum Fullness : uint8_t { kNearlyEmpty, kSparse, kDense, kNearlyFull, kFullnessCount };

Fullness fullness_of(uint64_t used) {
  if (used <= kSmallestPage / 2) return used <= kSmallestPage / 8 ? kNearlyEmpty : kSparse;
  return used <= kSmallestPage - kSmallestPage / 8 ? kDense : kNearlyFull;
}

bool has_call(const Block& block) { return block.call != Call::none; }

struct Lender {
  Block block;
  double weight = 0;  // for how many other blocks it stands
  uint64_t rank = 0;  // how many blocks of its stratum that were not recorded lie below it
};

// Some lenders, and the blocks that they serve.
class LenderGroup {
 public:
  // They serve at most `most` of the blocks with the `ranks`: those that lie among them, and then the nearest. An end
  // of the ranks counts as among them if it is within `reach`.
  LenderGroup(std::span<const Lender> lenders, Range ranks, double most, uint64_t reach = 0)
      : lenders_(lenders.begin(), lenders.end()), served_(ranks) {
    if (most < static_cast<double>(ranks.size())) {
      const uint64_t first = lenders.front().rank, last = lenders.back().rank;
      const Range among{first - ranks.start <= reach ? ranks.start : first,
                        ranks.end - last <= reach ? ranks.end : last};
      const uint64_t count = std::max(among.size(), to_count(most));
      const uint64_t start = minus_or_zero(among.start, (count - among.size()) / 2);
      served_.start = std::clamp(start, ranks.start, ranks.end - count);
      served_.end = served_.start + count;
      density_ = count == 0 ? 0 : most / static_cast<double>(count);
    }
    // In this order, old and young take turns evenly, so that most pages get some of each.
    std::ranges::stable_sort(lenders_, {}, [](const Lender& lender) { return lender.block.time; });
    double sum = 0;
    for (const Lender& lender : lenders_) sums_.push_back(sum += lender.weight);
  }

  uint64_t end() const { return served_.end; }
  uint64_t served_count() const { return to_count(density_ * static_cast<double>(served_.size())); }

  // Null if the block with this rank is not served. Ranks must ascend.
  const Block* lender_for(uint64_t rank) {
    if (!served_.contains(rank)) return nullptr;
    credit_ += density_;
    if (credit_ < 1) return nullptr;
    credit_ -= 1;
    // Steps of the golden ratio spread evenly over any stretch of them.
    turn_ += 0x9E3779B9;
    const auto found = std::upper_bound(sums_.begin(), sums_.end() - 1, turn_ * 0x1p-32 * sums_.back());
    return &lenders_[found - sums_.begin()].block;
  }

 private:
  std::vector<Lender> lenders_;
  std::vector<double> sums_;  // of the weights up to each lender
  Range served_;
  double density_ = 1, credit_ = 0.5;
  uint32_t turn_ = 0;
};

struct Stratum {
  bool has_samples = false;
  std::vector<Lender> lenders;  // ascending
  uint64_t unnamed = 0;
  std::vector<LenderGroup> groups;   // ascending
  std::optional<LenderGroup> freed;  // for the blocks that the groups leave, which it ranks among themselves
  uint64_t next_rank = 0, next_left_rank = 0;
  size_t next_group = 0;

  // Each lender serves at most `scale` times its weight.
  void form_groups(double scale, uint64_t reach) {
    const size_t count = std::max<size_t>(lenders.size() / kLendersPerGroup, 1);
    Range ranks;
    for (size_t group = 0; group < count; ++group) {
      const size_t first = lenders.size() * group / count, end = lenders.size() * (group + 1) / count;
      ranks = {ranks.end, end == lenders.size() ? unnamed : (lenders[end - 1].rank + lenders[end].rank) / 2};
      const std::span<const Lender> members(&lenders[first], end - first);
      groups.emplace_back(members, ranks, scale * weight_of(members), reach);
    }
  }

  const Block* next_lender() {
    const uint64_t rank = next_rank++;
    while (next_group < groups.size() && groups[next_group].end() <= rank) ++next_group;
    const Block* lender = next_group < groups.size() ? groups[next_group].lender_for(rank) : nullptr;
    return lender == nullptr && freed ? freed->lender_for(next_left_rank++) : lender;
  }

  static double weight_of(std::span<const Lender> some) {
    double sum = 0;
    for (const Lender& lender : some) sum += lender.weight;
    return sum;
  }
};

struct SizeStrata {
  std::array<Stratum, kFullnessCount> strata;
  std::vector<Lender> freed;

  Stratum& of(Fullness fullness) {
    const bool joins_other = !strata[fullness].has_samples && strata[fullness ^ 1].has_samples;
    return strata[joins_other ? fullness ^ 1 : fullness];
  }

  // By how much the weights are off. What the size has gained since the recording began is surely new. If the samples
  // agree with that gain within their error, it is the better figure; if they say more, old blocks were replaced.
  double correction(uint64_t earlier_blocks) const {
    constexpr double kDeviations = 3;
    uint64_t unnamed = 0;
    double total = 0, variance = 0;
    for (const Stratum& stratum : strata) {
      unnamed += stratum.unnamed;
      for (const Lender& lender : stratum.lenders) {
        total += lender.weight;
        variance += lender.weight * lender.weight;
      }
    }
    const auto gain = static_cast<double>(minus_or_zero(unnamed, earlier_blocks));
    return gain > 0 && total > 0 && gain >= total - kDeviations * std::sqrt(variance) ? gain / total : 1;
  }
};

class StackEstimate {
 public:
  StackEstimate(BlockMap& blocks, const StackClues& clues, const Trace& trace)
      : blocks_(&blocks), clues_(&clues), trace_(&trace) {}

  void run() {
    for_each_live([](const Block& block, SizeStrata& size, Fullness fullness) {
      if (has_call(block)) size.strata[fullness].has_samples = true;
    });
    for_each_live([&](const Block& block, SizeStrata& size, Fullness fullness) {
      Stratum& stratum = size.of(fullness);
      if (has_call(block)) {
        stratum.lenders.push_back(
            {.block = block, .weight = weight_of(block.size(), block.time), .rank = stratum.unnamed});
      } else {
        ++stratum.unnamed;
      }
    });
    for (const Block& block : clues_->freed()) {
      sizes_[size_class_of(block.usable)].freed.push_back({.block = block, .weight = 1});
    }
    for (auto& [size_class, size] : sizes_) form_groups(size, clues_->earlier_blocks(size_class));
    for_each_live([&](const Block& block, SizeStrata& size, Fullness fullness) {
      if (has_call(block)) return;
      if (const Block* lender = size.of(fullness).next_lender())
        lend(*lender, *blocks_->find_for_writing(block.address));
    });
  }

 private:
  template <class Visit>
  void for_each_live(const Visit& visit) {
    uint64_t covered = 0, last_usable = 0;
    SizeStrata* size = nullptr;
    blocks_->for_each_page(kAllAddresses, [&](std::span<const Block> page) {
      if (page.empty()) return;
      // A block counts in full for the page in which it starts, and with its rest for the next.
      uint64_t used = minus_or_zero(covered, block_tree::start_of_page(page.front().address));
      for (const Block& block : page) {
        if (!block.live()) continue;
        used += block.extent().size();
        covered = block.end();
      }
      const Fullness fullness = fullness_of(used);
      for (const Block& block : page) {
        if (!block.live()) continue;
        if (size == nullptr || block.usable != last_usable) size = &sizes_[size_class_of(block.usable)];
        last_usable = block.usable;
        visit(block, *size, fullness);
      }
    });
  }

  // The odds against a block's being recorded at that time, as a sample or an extra sample. They only grow.
  double weight_of(uint64_t size, uint64_t time) const {
    const double by_size =
        static_cast<double>(std::max<uint64_t>(size, 1)) / static_cast<double>(trace_->start().sample_bytes);
    return 1 / std::expm1(by_size + clues_->extra_rate_at(time));
  }

  void form_groups(SizeStrata& size, uint64_t earlier_blocks) {
    const double correction = earlier_blocks == 0 ? kMostShortfall : size.correction(earlier_blocks);
    for (Stratum& stratum : size.strata) {
      const uint64_t new_blocks = minus_or_zero(stratum.unnamed, earlier_blocks);
      if (const double total = Stratum::weight_of(stratum.lenders); total > 0) {
        const double scale = std::min(std::max(correction, static_cast<double>(new_blocks) / total), kMostShortfall);
        const double heaviest = weight_of(stratum.lenders.front().block.size(), UINT64_MAX);
        stratum.form_groups(scale, to_count(kLongestGap * heaviest));
      }
      uint64_t served = 0;
      for (const LenderGroup& group : stratum.groups) served += group.served_count();
      if (new_blocks < served + kHandful) continue;
      // The stratum's own samples say most about its blocks.
      const std::vector<Lender> freed =
          freed_of_one_site(size, stratum.has_samples ? std::span(&stratum, 1) : std::span<Stratum>(size.strata));
      if (freed.empty()) continue;
      stratum.freed.emplace(freed, Range{0, stratum.unnamed - served}, static_cast<double>(new_blocks - served));
    }
  }

  // Empty unless one line made nearly all the freed samples of the size, and all the live ones of the `witnesses`.
  std::vector<Lender> freed_of_one_site(const SizeStrata& size, std::span<const Stratum> witnesses) {
    std::map<LocationId, size_t> counts;
    for (const Lender& lender : size.freed) ++counts[line_of(lender)];
    const auto usual = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
    if (size.freed.size() < kHandful ||
        static_cast<double>(usual->second) < kNearlyAll * static_cast<double>(size.freed.size())) {
      return {};
    }
    const auto is_other = [&](const Lender& lender) { return line_of(lender) != usual->first; };
    for (const Stratum& stratum : witnesses) {
      if (std::ranges::any_of(stratum.lenders, is_other)) return {};
    }
    std::vector<Lender> freed = size.freed;
    std::erase_if(freed, is_other);
    return freed;
  }

  // The interpreter allocates in several places for one line of Python.
  LocationId line_of(const Lender& lender) {
    const Stacks& stacks = trace_->stacks();
    const auto [entry, is_new] = lines_.try_emplace(lender.block.stack);
    if (is_new) entry->second = without_interpreter(stacks.expand(entry->first), stacks).front();
    return entry->second;
  }

  // The size stays, so that the ledger does not depend on chance.
  static void lend(const Block& lender, Block& block) {
    block.stack = lender.stack;
    block.thread = lender.thread;
    // A freed block says nothing of how old a survivor is.
    if (!lender.live()) return;
    block.time = lender.time;
    block.call = lender.call;
  }

  BlockMap* blocks_;
  const StackClues* clues_;
  const Trace* trace_;
  absl::node_hash_map<uint64_t, SizeStrata> sizes_;
  absl::flat_hash_map<StackId, LocationId> lines_;
};

}  // namespace

void estimate_stacks(BlockMap& blocks, const StackClues& clues, const Trace& trace) {
  StackEstimate(blocks, clues, trace).run();
}

}  // namespace mprofiler::analyzer
