#include "analyzer/analysis/snapshot.h"

#include <gtest/gtest.h>

#include "analyzer/testing/trace_builder.h"

namespace mprofiler::analyzer {
namespace {

TEST(Snapshot, SplitsAPageAndBlamesItsBlocks) {
  constexpr uint64_t kHeap = TraceBuilder::kHeap;
  TraceBuilder trace;
  trace.brk(kHeap, kHeap + 3 * kSmallestPage);
  trace.allocate(kHeap + 16, 100, trace.stack({"keep", "main"}));
  trace.mark("steady", {{kHeap, kHeap + 2 * kSmallestPage}});
  Analysis analysis(trace.finish());

  const Snapshot snapshot = take_snapshot(analysis, analysis.resolve(MomentSpec::parse("mark:steady")));
  const Ledger& ledger = snapshot.usage.ledger;
  EXPECT_TRUE(ledger.measured);
  EXPECT_EQ(ledger.rss_anon, 2 * kSmallestPage);
  EXPECT_EQ(ledger.live, 100);
  EXPECT_EQ(ledger.overhead, 12);
  EXPECT_EQ(ledger.pinned, kSmallestPage - 112);
  EXPECT_EQ(ledger.retained, kSmallestPage);
  ASSERT_EQ(snapshot.blame.findings.size(), 1);
  EXPECT_EQ(analysis.sites().describe(snapshot.blame.findings[0].site), "keep (keep.c:1)");
  EXPECT_EQ(snapshot.blame.findings[0].bytes, ledger.pinned);
  EXPECT_EQ(snapshot.blame.waste.total, ledger.waste());
}

constexpr uint64_t kFar = 0x7f00'0000'0000;

// After each sample that was taken while the program ran on.
std::vector<Ledger> ledgers_of_moving_samples(const std::vector<std::vector<Range>>& samples) {
  TraceBuilder trace;
  trace.allocate(kFar + 16, 4 * kMiB - 16, StackId::none, Placement::mapped);
  trace.sample({{kFar, kFar + 4 * kMiB}});
  for (const std::vector<Range>& resident : samples) {
    trace.sample(resident, false);
    trace.mark("after");
  }
  Analysis analysis(trace.finish());
  std::vector<Ledger> ledgers;
  for (size_t count = 1; count <= samples.size(); ++count) {
    const Moment moment = analysis.resolve(MomentSpec::parse("mark:after#" + std::to_string(count)));
    ledgers.push_back(take_snapshot(analysis, moment).usage.ledger);
  }
  return ledgers;
}

TEST(Snapshot, PagesOfCallsStillToComeAreNotUnexplained) {
  const std::vector<Range> more{{kFar, kFar + 4 * kMiB}, {kFar + 8 * kMiB, kFar + 16 * kMiB}};
  const std::vector<Ledger> ledgers = ledgers_of_moving_samples({more, more, more});
  EXPECT_FALSE(ledgers[0].measured);
  EXPECT_EQ(ledgers[0].rss_anon, 4 * kMiB);
  EXPECT_EQ(ledgers[0].other, 0);
  // No call has claimed them by the next sample, so they are real.
  EXPECT_EQ(ledgers[1].other_items.unexplained, 8 * kMiB);
  EXPECT_TRUE(ledgers[2].measured);
}

TEST(Snapshot, ABlockFreedDuringASampleIsNotUntouched) {
  const std::vector<Range> less{{kFar, kFar + kMiB}};
  const std::vector<Ledger> ledgers = ledgers_of_moving_samples({less, less});
  EXPECT_FALSE(ledgers[0].measured);
  EXPECT_EQ(ledgers[0].untouched, 0);
  EXPECT_EQ(ledgers[1].untouched, 3 * kMiB);
}

TEST(Snapshot, ATrimDuringASampleDoesNotHideTheWasteBeforeIt) {
  constexpr uint64_t kHeap = TraceBuilder::kHeap, kBlock = 64 * kKiB, kEnd = kHeap + 4 * kMiB;
  TraceBuilder trace;
  trace.brk(kHeap, kEnd + kSmallestPage);
  for (uint64_t at = kHeap; at < kEnd; at += kBlock) trace.allocate(at + 16, kBlock - 8);
  trace.sample({{kHeap, kEnd + kSmallestPage}});
  for (uint64_t at = kHeap; at < kEnd; at += kBlock) {
    if (at == kHeap + 2 * kMiB) trace.sample({{kHeap, kHeap + kSmallestPage}}, false);
    trace.release(at + 16);
  }
  trace.brk(kEnd + kSmallestPage, kHeap + kSmallestPage);
  Analysis analysis(trace.finish());
  EXPECT_NEAR(analysis.overview().processes[0].worst_waste, 4 * kMiB, kBlock + kSmallestPage);
}

TEST(Snapshot, ASampleOfARunningProgramIsMeasuredIfItFitsTheCalls) {
  const Ledger ledger = ledgers_of_moving_samples({{{kFar, kFar + 4 * kMiB + kSmallestPage}}})[0];
  EXPECT_TRUE(ledger.measured);
  EXPECT_EQ(ledger.rss_anon, 4 * kMiB + kSmallestPage);
}

TEST(Snapshot, ALargeHeapDoesNotExcuseMegabytesOfDrift) {
  TraceBuilder trace;
  trace.allocate(kFar + 16, 1024 * kMiB - 16, StackId::none, Placement::mapped);
  trace.sample({{kFar, kFar + 1026 * kMiB}}, false);
  trace.mark("after");
  Analysis analysis(trace.finish());
  const Ledger ledger = take_snapshot(analysis, analysis.resolve(MomentSpec::parse("mark:after"))).usage.ledger;
  EXPECT_FALSE(ledger.measured);
  EXPECT_EQ(ledger.other, 0);
}

TEST(Snapshot, ABlockThatIsBeingUnmappedIsNotUnexplained) {
  const Range kept{kFar, kFar + kSmallestPage}, block{kFar + 8 * kMiB, kFar + 16 * kMiB};
  TraceBuilder trace;
  trace.sample({kept});
  trace.allocate(block.start + 16, block.size() - 16, StackId::none, Placement::mapped);
  trace.release(block.start + 16);
  trace.mark("listed", {kept, block});
  // The kernel no longer lists the mapping, but still counts half of it.
  const logformat::Residency torn{
      .still = true, .rss_anon = 4 * kMiB, .mappings = {{.start = kept.start, .end = kept.end, .runs = {0, 1}}}};
  trace.add({.size = trace.log().add(torn), .kind = EventKind::residency});
  trace.mark("counted");
  Analysis analysis(trace.finish());
  for (const char* moment : {"mark:listed", "mark:counted"}) {
    const Ledger ledger = take_snapshot(analysis, analysis.resolve(MomentSpec::parse(moment))).usage.ledger;
    EXPECT_FALSE(ledger.measured) << moment;
    EXPECT_EQ(ledger.rss_anon, kSmallestPage) << moment;
  }
}

TEST(Snapshot, TheWorstMomentIsNeverInsideACall) {
  constexpr uint64_t kHeap = TraceBuilder::kHeap;
  TraceBuilder trace;
  trace.brk(kHeap, kHeap + 9 * kMiB);
  trace.allocate(kHeap + 16, 4 * kMiB);
  trace.release(kHeap + 16, Call::realloc);
  trace.allocate(kHeap + 16, 8 * kMiB, StackId::none, Placement::main_arena, Call::realloc);
  trace.release(kHeap + 16);
  trace.brk(kHeap + 9 * kMiB, kHeap + 128 * kKiB);
  Analysis analysis(trace.finish());
  EXPECT_EQ(analysis.overview().processes[0].worst_waste, 128 * kKiB);
}

}  // namespace
}  // namespace mprofiler::analyzer
