#include "analyzer/layout/block_map.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <bitset>
#include <map>
#include <random>

#include "analyzer/layout/range_set.h"

namespace mprofiler::analyzer {
namespace {

using SizesByAddress = std::map<uint64_t, uint64_t>;

SizesByAddress contents_of(const BlockMap& blocks) {
  SizesByAddress sizes;
  blocks.for_each_live(kAllAddresses, [&](const Block& block) { sizes[block.address] = block.usable; });
  return sizes;
}

RC_GTEST_PROP(BlockMap, ActsLikeAnOrderedMapAndCopiesStayApart, (uint64_t seed)) {
  std::mt19937_64 random(seed);
  std::vector<std::pair<BlockMap, SizesByAddress>> copies(1);
  for (int step = 0; step < 200; ++step) {
    auto& [blocks, model] = copies[random() % copies.size()];
    Block block;
    block.address = (random() % 3 << 40) + random() % (uint64_t{1} << (10 + random() % 12));
    block.usable = 1 + random() % (uint64_t{1} << (random() % 20 == 0 ? 42 : random() % 13));
    const auto first = model.lower_bound(block.address), last = model.lower_bound(block.end());
    const Block* below = blocks.before(block.address);
    RC_ASSERT((below == nullptr) == (first == model.begin()));
    RC_ASSERT((below == nullptr || below->address == std::prev(first)->first));
    RC_ASSERT((blocks.find_for_writing(block.address) != nullptr) == model.contains(block.address));

    const auto overlapped = static_cast<size_t>(std::distance(first, last));
    model.erase(first, last);
    std::vector<Block> removed;
    if (random() % 4 == 0) {
      blocks.erase({block.address, block.end()}, removed);
    } else {
      blocks.insert(block, removed);
      model[block.address] = block.usable;
    }
    RC_ASSERT(removed.size() == overlapped);
    if (random() % 50 == 0) copies.emplace_back(blocks, model);
  }
  for (const auto& [blocks, model] : copies) {
    RC_ASSERT(contents_of(blocks) == model);
    RC_ASSERT(blocks.entry_count() == model.size());
  }
}

TEST(BlockMap, KeepsWhatASmallerBlockLeavesOfAFreedOne) {
  BlockMap blocks;
  std::vector<Block> displaced;
  Block block{.address = 0x1000, .usable = 20'000, .stack = StackId{7}, .state = Block::State::freed};
  blocks.insert(block, displaced);
  blocks.insert({.address = 0x1000, .usable = 5'000}, displaced);

  const Block* rest = blocks.find(0x1000 + 5'000);
  ASSERT_NE(rest, nullptr);
  EXPECT_EQ(rest->stack, StackId{7});
  EXPECT_EQ(rest->end(), block.end());
  EXPECT_TRUE(displaced.empty());
}

RC_GTEST_PROP(RangeSet, ActsLikeASetOfBits, (uint64_t seed)) {
  std::mt19937_64 random(seed);
  RangeSet set;
  std::bitset<96> bits;
  for (int step = 0; step < 50; ++step) {
    const uint64_t start = random() % 64;
    const Range range{start, start + random() % 32};
    const std::bitset<96> mask = std::bitset<96>((uint64_t{1} << range.size()) - 1) << start;
    const RangeSet copy = set;
    RC_ASSERT(set.bytes_in(range) == (bits & mask).count());
    const bool adds = random() % 2 == 0;
    RC_ASSERT((adds ? set.add(range) : set.remove(range)) == ((adds ? ~bits : bits) & mask).count());
    RC_ASSERT(copy.bytes_in(kAllAddresses) == bits.count());
    bits = adds ? bits | mask : bits & ~mask;
    RC_ASSERT(set.bytes() == bits.count());
    RC_ASSERT(set.run_count() == (bits & ~(bits << 1)).count());
  }
}

}  // namespace
}  // namespace mprofiler::analyzer
