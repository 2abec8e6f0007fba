// Runs of calls and the notes on leaves only save time.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "analyzer/render/json.h"
#include "analyzer/testing/random_program.h"

namespace mprofiler::analyzer {
namespace {

class OneByOne : public Observer {
  void on_event(const Step& /*step*/) override {}
};

RC_GTEST_PROP(Shortcuts, RunsGiveTheSummaryThatSingleEventsGive, (uint64_t seed)) {
  TraceBuilder trace;
  trace.set_tick(10'000'000);
  RandomProgram program(trace, seed);
  for (int step = 1; step <= 300; ++step) {
    program.step();
    if (step == 100) trace.fork();
    if (step % 90 != 0 || program.live().empty()) continue;
    // A realloc in place, and a block whose release was missed.
    const auto& [address, block] = *program.live().begin();
    trace.release(address, Call::realloc);
    trace.allocate(address, block.size, block.stack, Placement::main_arena, Call::realloc);
    trace.allocate(address, block.size, block.stack);
  }
  const logformat::TraceLocation location = trace.finish();
  const auto answers = [&](const std::vector<Observer*>& companions) {
    Analysis analysis(location);
    Json json = json_of(summarize(analysis, std::nullopt, companions), analysis);
    for (const ProcessOverview& process : analysis.overview().processes) {
      json["moments"].push_back(
          {process.peak.position, process.worst.position, process.sustained.position, process.events});
    }
    return json_text(json);
  };
  OneByOne one_by_one;
  RC_ASSERT(answers({}) == answers({&one_by_one}));
}

// Four leaves, packed with blocks of three stacks. Holes then appear in one leaf after another.
TEST(Shortcuts, APackedHeapGivesThePlainSumsAsItChanges) {
  constexpr uint64_t kBlocks = 4000, kChunk = 256, kHeap = TraceBuilder::kHeap;
  TraceBuilder trace;
  const std::array stacks{trace.stack({"a"}), trace.stack({"b"}), trace.stack({"c"})};
  const Range heap{kHeap, page_ceil(kHeap + 8 + kBlocks * kChunk)};
  const auto address_of = [](uint64_t block) { return kHeap + 16 + block * kChunk; };
  const auto size_of = [](uint64_t block) { return kChunk - 8 - block % 7; };
  trace.brk(heap.start, heap.end);
  for (uint64_t block = 0; block < kBlocks; ++block)
    trace.allocate(address_of(block), size_of(block), stacks[block % 3]);
  const std::array<uint64_t, 3> freed{1500, 100, 2600};
  std::vector<Moment> moments;
  for (const uint64_t block : freed) {
    trace.release(address_of(block));
    trace.sample({heap});
    moments.push_back({.position = trace.log().event_count(), .time = trace.log().event_count() * TraceBuilder::kTick});
  }

  Analysis analysis(trace.finish());
  analysis.visit(moments, [&](size_t index, const HeapLayout& layout) {
    std::map<StackId, std::array<uint64_t, 3>> expected;  // blocks, bytes and the sum of their ages
    uint64_t live = 0;
    for (uint64_t block = 0; block < kBlocks; ++block) {
      if (std::count(freed.begin(), freed.begin() + index + 1, block) != 0) continue;
      auto& [blocks, bytes, ages] = expected[stacks[block % 3]];
      ++blocks, bytes += size_of(block), live += size_of(block);
      ages += moments[index].time - (block + 3) * TraceBuilder::kTick;
    }
    const Snapshot snapshot = take_snapshot(analysis, moments[index], layout);
    const uint64_t waste = heap.size() - (kBlocks - index - 1) * kChunk;
    EXPECT_EQ(snapshot.usage.ledger.live, live);
    EXPECT_EQ(snapshot.usage.ledger.waste(), waste);
    EXPECT_EQ(snapshot.blame.waste.total, waste);
    EXPECT_EQ(std::ranges::count(snapshot.blame.holdings, Cause::live_data, &Finding::cause), 3);
    for (const Finding& held : snapshot.blame.holdings) {
      if (held.cause != Cause::live_data) continue;
      const auto [blocks, bytes, ages] = expected[held.stack];
      EXPECT_EQ(std::pair(held.live_blocks, held.bytes), std::pair(blocks, bytes));
      EXPECT_NEAR(held.mean_age, static_cast<double>(ages) / static_cast<double>(blocks), 1);
    }
    for (const SiteGrowth& site : holdings_of(analysis, layout, {})) EXPECT_EQ(site.live, expected[site.stack][1]);
  });
}

}  // namespace
}  // namespace mprofiler::analyzer
