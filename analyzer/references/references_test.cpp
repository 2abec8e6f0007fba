// The algorithms on references, against their definitions.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "analyzer/references/dominators.h"
#include "analyzer/references/leak_report.h"
#include "analyzer/testing/trace_builder.h"

namespace mprofiler::analyzer {
namespace {

// The last `roots` lists are those of variables.
ReferenceGraph graph_of_lists(const std::vector<std::vector<uint32_t>>& lists, size_t roots) {
  const size_t blocks = lists.size() - roots;
  ReferenceGraph graph{.roots = std::vector<ReferenceGraph::Root>(roots),
                       .sizes = LargeVector<uint64_t>(blocks, 1),
                       .stacks = LargeVector<StackId>(blocks)};
  for (const std::vector<uint32_t>& list : lists) {
    graph.starts.push_back(graph.targets.size());
    graph.targets.insert(graph.targets.end(), list.begin(), list.end());
  }
  graph.starts.push_back(graph.targets.size());
  return graph;
}

ReferenceGraph random_reference_graph(uint64_t seed) {
  std::mt19937_64 random(seed);
  const size_t blocks = 1 + random() % 40, reach = 1 + random() % blocks;
  std::vector<std::vector<uint32_t>> lists(blocks + 1);
  for (size_t count = random() % (3 * blocks); count > 0; --count) {
    const size_t from = random() % blocks;
    lists[from].push_back((from + blocks - reach / 3 + random() % reach) % blocks);
  }
  for (size_t count = 1 + random() % 2; count > 0; --count) lists.back().push_back(random() % blocks);
  return graph_of_lists(lists, 1);
}

std::set<uint32_t> reached_from(const ReferenceGraph& graph, std::span<const uint32_t> first, uint32_t without) {
  std::set<uint32_t> reached;
  for (std::vector<uint32_t> open(first.begin(), first.end()); !open.empty();) {
    const uint32_t block = open.back();
    open.pop_back();
    if (block == without || !reached.insert(block).second) continue;
    for (const uint32_t target : graph.targets_of(block)) open.push_back(target);
  }
  return reached;
}

RC_GTEST_PROP(References, ABlockDominatesWhatIsLostWithoutIt, (uint64_t seed)) {
  for (uint64_t round = 0; round < 5; ++round) {
    const ReferenceGraph graph = random_reference_graph(seed + round);
    const Dominators found = find_dominators(graph, find_owners(graph));
    const std::set<uint32_t> all = reached_from(graph, graph.targets_of_root(0), UINT32_MAX);
    RC_ASSERT(found.blocks.size() == all.size() + 1);
    std::map<uint32_t, std::set<uint32_t>> left;
    for (const uint32_t block : all) left[block] = all;
    for (uint32_t place = 1; place < found.blocks.size(); ++place) {
      for (uint32_t at = place; at != 0; at = found.nearest[at]) left[found.blocks[at]].erase(found.blocks[place]);
    }
    for (const uint32_t block : all) RC_ASSERT(left[block] == reached_from(graph, graph.targets_of_root(0), block));
  }
}

RC_GTEST_PROP(References, ALossIsIndirectIfItCannotLeadBackToAllThatLeadsToIt, (uint64_t seed)) {
  const ReferenceGraph graph = random_reference_graph(seed);
  const std::vector<Loss> losses = find_losses(graph, find_owners(graph), [](StackId) { return false; });
  const std::set<uint32_t> reachable = reached_from(graph, graph.targets_of_root(0), UINT32_MAX);
  std::vector<std::set<uint32_t>> below(graph.block_count());
  for (uint32_t block = 0; block < below.size(); ++block) {
    below[block] = reached_from(graph, graph.targets_of(block), UINT32_MAX);
  }
  for (uint32_t block = 0; block < below.size(); ++block) {
    Loss expected = below[block].contains(block) ? Loss::cyclic : Loss::direct;
    for (uint32_t other = 0; other < below.size(); ++other) {
      if (below[other].contains(block) && !below[block].contains(other)) expected = Loss::indirect;
    }
    RC_ASSERT(losses[block] == (reachable.contains(block) ? Loss::none : expected));
  }
}

// A list whose items are also in a table. It would overflow the stack, or take hours, with a simpler algorithm.
TEST(References, LongListsAreNoProblem) {
  constexpr uint32_t kNodes = 150'000, kTable = 2 * kNodes;
  std::vector<std::vector<uint32_t>> lists(kTable + 2);
  for (uint32_t node = 0; node < kNodes; ++node) {
    lists[node] = {(node + 1) % kNodes, kNodes + node};
    lists[kTable].push_back(kNodes + node);
  }
  const ReferenceGraph lost = graph_of_lists(lists, 1);
  const std::vector<Loss> losses = find_losses(lost, find_owners(lost), [](StackId) { return false; });
  EXPECT_EQ(std::ranges::count(losses, Loss::cyclic), kNodes);

  lists.back() = {0, kTable};
  const ReferenceGraph held = graph_of_lists(lists, 1);
  EXPECT_EQ(std::ranges::count(find_dominators(held, find_owners(held)).nearest, 0), kNodes + 3);
}

// Three blocks of 32 bytes. A variable points to the first, and that to the second.
constexpr std::array<uint64_t, 15> kSoundNumbers = {4096, 32, 1, 1, 4, 0, 32, 0, 0, 0, 32, 0, 0, 1, 0};

LeakReport report_of_numbers(std::span<const uint64_t> numbers, logformat::References record) {
  TraceBuilder trace;
  trace.log().add(logformat::ReferencePart{{numbers.begin(), numbers.end()}});
  record.roots = {{.name = "g_root"}};
  record.types = {"Type"};
  trace.log().add(record);
  trace.mark("m", {{TraceBuilder::kHeap, TraceBuilder::kHeap + kSmallestPage}});
  Analysis analysis(trace.finish());
  return report_leaks(analysis, {});
}

TEST(References, AreReadFromTheLog) {
  const LeakReport report = report_of_numbers(kSoundNumbers, {.part_count = 1, .blocks = 3});
  EXPECT_EQ(report.leaks.bytes, 32U);
  EXPECT_EQ(report.holders.at(0).retained_bytes, 64U);
  EXPECT_EQ(report.holders.at(0).path().at(0)->type, "Type");
}

TEST(References, DamageIsAnError) {
  using logformat::FormatError;
  EXPECT_THROW(report_of_numbers(kSoundNumbers, {.part_count = 1, .blocks = 4}), FormatError);
  EXPECT_THROW(report_of_numbers(kSoundNumbers, {.part_count = 1, .blocks = 1 << 29}), FormatError);
  EXPECT_THROW(report_of_numbers(kSoundNumbers, {.first_part = 1, .part_count = 1, .blocks = 3}), FormatError);
  EXPECT_THROW(report_of_numbers(kSoundNumbers, {.sample = 1, .part_count = 1, .blocks = 3}), Unsupported);
  for (size_t at = 0; at < kSoundNumbers.size(); ++at) {
    auto numbers = kSoundNumbers;
    numbers[at] = UINT64_MAX - 7;
    EXPECT_THROW(report_of_numbers(numbers, {.part_count = 1, .blocks = 3}), FormatError) << at;
  }
}

}  // namespace
}  // namespace mprofiler::analyzer
