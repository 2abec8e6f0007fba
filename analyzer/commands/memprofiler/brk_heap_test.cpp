#include "analyzer/commands/memprofiler/brk_heap.h"

#include <gtest/gtest.h>

#include <random>

#include "analyzer/commands/memprofiler/peak_finder.h"

namespace mprofiler::analyzer {
namespace {

using Fragments = std::vector<std::tuple<uint64_t, uint64_t, bool>>;

// Each byte holds the number of its block, or 0.
Fragments fragments_of_bytes(std::vector<int> bytes, uint64_t program_break) {
  while (bytes.size() > program_break && bytes.back() == 0) bytes.pop_back();
  Fragments fragments;
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (at == 0 || bytes[at] != bytes[at - 1]) fragments.emplace_back(at, at, bytes[at] != 0);
    ++std::get<1>(fragments.back());
  }
  return fragments;
}

TEST(BrkHeap, AgreesWithAnArrayOfBytesOnAnyCalls) {
  std::mt19937 random(1);
  BrkHeap heap;
  std::vector<int> bytes(140);
  for (int number = 1; number < 4000; ++number) {
    const uint64_t start = random() % 128, end = start + random() % 9;
    const auto vacate = [&](int block) { std::ranges::replace(bytes, block, 0); };
    if (number % 8 == 0) {
      heap.move_break(start);
    } else if (number % 8 == 1) {
      heap.allocate({start, end});
      for (uint64_t at = start; at < end; ++at) vacate(bytes[at]);
      for (uint64_t at = start; at < end; ++at) bytes[at] = number;
    } else {
      heap.release(start);
      if (start == 0 || bytes[start - 1] != bytes[start]) vacate(bytes[start]);
    }

    Fragments expected = fragments_of_bytes(bytes, heap.program_break());
    uint64_t used = 0, largest = 0, gaps = 0;
    for (const auto& [from, to, is_used] : expected) {
      used += is_used ? to - from : 0;
      gaps += is_used ? 0 : 1;
      if (!is_used) largest = std::max(largest, to - from);
    }
    ASSERT_EQ(std::tuple(heap.used(), heap.largest_gap(), heap.gap_count(), heap.block_count()),
              std::tuple(used, largest, gaps, expected.size() - gaps));

    const Range window{start / 2, end + 1};
    std::erase_if(expected,
                  [&](const auto& one) { return std::get<1>(one) <= window.start || std::get<0>(one) >= window.end; });
    Fragments found;
    heap.for_each_fragment(window,
                           [&](Range range, bool is_used) { found.emplace_back(range.start, range.end, is_used); });
    ASSERT_EQ(found, expected);
  }
}

TEST(PeakFinder, AgreesWithTheDefinition) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const size_t window = 1 + random() % 6;
    std::vector<uint32_t> scores(1 + random() % 40);
    for (uint32_t& score : scores) score = random() % 6;

    std::vector<uint64_t> expected;
    for (size_t at = 0; at < scores.size(); ++at) {
      bool is_peak = true;
      for (size_t other = minus_or_zero(at, window); other <= at + window && other < scores.size(); ++other) {
        is_peak &= other < at ? scores[other] < scores[at] : scores[other] <= scores[at];
      }
      if (is_peak) expected.push_back(at);
    }
    if (scores.size() < 2 * window + 1) expected.assign(1, std::ranges::max_element(scores) - scores.begin());

    PeakFinder finder(window);
    for (const uint32_t score : scores) finder.add(score);
    std::vector<uint64_t> found;
    for (const PeakFinder::Sample& peak : finder.peaks()) found.push_back(peak.index);
    ASSERT_EQ(found, expected);
  }
}

}  // namespace
}  // namespace mprofiler::analyzer
