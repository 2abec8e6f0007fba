#include "analyzer/analysis/profile.h"

#include <gtest/gtest.h>

#include "analyzer/analysis/history.h"
#include "analyzer/analysis/summary.h"
#include "analyzer/testing/trace_builder.h"

namespace mprofiler::analyzer {
namespace {

using Weights = std::map<std::string, uint64_t>;
constexpr uint64_t kBase = TraceBuilder::kHeap + 16;

Weights weights_of(Analysis& analysis, Metric metric, const Scope& scope = {}) {
  Weights weights;
  for (const SiteWeight& site : rank_sites(build_profile(analysis, {metric, scope}), analysis)) {
    weights[analysis.sites().location(site.site).function] = site.weight;
  }
  return weights;
}

TEST(Profile, ASiteIsOutsideLibrariesAndWrappers) {
  TraceBuilder trace;
  const StackId stack =
      trace.stack({"operator new(unsigned long)", "std::map<int, int>::insert(int)", "xalloc", "fill"});
  trace.allocate(kBase, 10, stack);
  trace.allocate(kBase + 64, 20, trace.stack({"strdup"}));
  trace.allocate(kBase + 128, 30);
  Analysis analysis(trace.finish(), {.wrappers = {"x*"}});
  EXPECT_EQ(weights_of(analysis, Metric::bytes), (Weights{{"fill", 10}, {"strdup", 20}, {"[unknown]", 30}}));
  EXPECT_EQ(analysis.stacks().expand(stack).size(), 3);
}

TEST(Profile, TemporaryMeansFreedBeforeTheThreadAllocatesAgain) {
  TraceBuilder trace;
  trace.allocate(kBase, 10, trace.stack({"outer"}));
  trace.allocate(kBase + 64, 10, trace.stack({"inner"}));
  trace.add_thread();
  trace.allocate(kBase + 128, 10, trace.stack({"elsewhere"}));
  trace.switch_to(ThreadId{0});
  trace.release(kBase + 64);
  trace.release(kBase);
  Analysis analysis(trace.finish());
  EXPECT_EQ(weights_of(analysis, Metric::temporary), (Weights{{"inner", 1}}));
}

TEST(Profile, InheritedBlocksBelongToTheParent) {
  TraceBuilder trace;
  trace.allocate(kBase, 100, trace.stack({"before"}));
  trace.allocate(kBase + 512, 7, trace.stack({"before"}));
  trace.allocate(kBase + 1024, 200, trace.stack({"after"}));
  trace.end_process();
  logformat::Process child = TraceBuilder::usual_process();
  child.origin = logformat::Process::Origin::fork;
  child.fork_position = 2;
  trace.add_process(child);
  trace.release(kBase + 512);
  trace.allocate(kBase + 1024, 30, trace.stack({"child"}));
  trace.end_process();
  Analysis analysis(trace.finish());

  EXPECT_EQ(weights_of(analysis, Metric::unfreed), (Weights{{"before", 107}, {"after", 200}, {"child", 30}}));
  EXPECT_EQ(weights_of(analysis, Metric::unfreed, {.pid = 101}), (Weights{{"child", 30}}));
  const Totals& totals = analysis.overview().totals;
  EXPECT_EQ(totals.unfreed_bytes, 337);
  EXPECT_EQ(totals.peak_live_bytes, 307);
  EXPECT_EQ(totals.mismatches.unknown_releases + totals.mismatches.displaced_blocks, 0);
  EXPECT_EQ(analysis.heap_at(analysis.resolve({MomentSpec::Kind::exit}, 101)).live_bytes, 130);
}

TEST(Profile, ASpanCountsOnlyItsOwnBlocksEvenWhenTimeStandsStill) {
  TraceBuilder trace;
  trace.set_tick(0);
  const StackId stack = trace.stack({"work"});
  trace.allocate(kBase, 1, stack);
  trace.mark("from");
  trace.allocate(kBase + 64, 20, stack);
  trace.release(kBase);
  trace.mark("to");
  trace.release(kBase + 64);
  trace.allocate(kBase + 64, 4, stack);
  Analysis analysis(trace.finish());
  const Scope span{.from = analysis.resolve_bound(MomentSpec::parse("mark:from")),
                   .to = analysis.resolve_bound(MomentSpec::parse("mark:to"))};
  EXPECT_EQ(weights_of(analysis, Metric::calls, span), (Weights{{"work", 1}}));
  EXPECT_EQ(weights_of(analysis, Metric::unfreed, span), (Weights{{"work", 20}}));
}

TEST(Profile, UnmappingTheMiddleLeavesBothEnds) {
  constexpr uint64_t kAt = 0x7000'0000;
  TraceBuilder trace;
  trace.add({.address = kAt,
             .size = 10 * kSmallestPage,
             .stack = trace.stack({"map"}),
             .kind = EventKind::map,
             .call = Call::mmap});
  trace.add(
      {.address = kAt + kSmallestPage, .size = 2 * kSmallestPage - 1, .kind = EventKind::unmap, .call = Call::munmap});
  Analysis analysis(trace.finish());
  EXPECT_EQ(weights_of(analysis, Metric::unfreed, {Scope::Source::mappings}), (Weights{{"map", 8 * kSmallestPage}}));
  EXPECT_EQ(weights_of(analysis, Metric::unfreed), Weights());
}

TEST(Profile, SampledBlocksStandForThoseThatWereSkipped) {
  logformat::RecordingStart start = TraceBuilder::usual_start();
  start.sample_bytes = 1000;
  TraceBuilder trace(start);
  trace.allocate(kBase, 10, trace.stack({"small"}));
  trace.allocate(kBase + 64, 100'000, trace.stack({"large"}));
  Analysis analysis(trace.finish());
  EXPECT_EQ(weights_of(analysis, Metric::bytes), (Weights{{"small", 1005}, {"large", 100'000}}));
  EXPECT_EQ(weights_of(analysis, Metric::calls), (Weights{{"small", 101}, {"large", 1}}));
  EXPECT_THROW(take_snapshot(analysis, analysis.resolve({MomentSpec::Kind::exit})), Unsupported);
}

TEST(Summary, AfterALateAttachEarlierBlocksAreUnknown) {
  logformat::Process process = TraceBuilder::usual_process();
  process.origin = logformat::Process::Origin::attach;
  TraceBuilder trace(TraceBuilder::usual_start(), process);
  trace.release(kBase);
  trace.allocate(kBase + kMiB, 10);
  trace.sample({{TraceBuilder::kHeap, TraceBuilder::kHeap + 8 * kMiB}});
  Analysis analysis(trace.finish());
  const Summary summary = summarize(analysis);
  EXPECT_FALSE(summary.snapshot);
  EXPECT_EQ(summary.worst_waste, 0);
  EXPECT_EQ(summary.totals.releases, 0);
  EXPECT_EQ(summary.totals.mismatches.unknown_releases, 1);
  EXPECT_THROW(analysis.resolve({MomentSpec::Kind::worst}), Unsupported);
}

TEST(Moments, AreFoundByEventTimeAndMark) {
  TraceBuilder trace;
  trace.mark("round");
  trace.allocate(kBase, 10);
  trace.release(kBase);
  trace.mark("round");
  Analysis analysis(trace.finish());
  const auto position = [&](const char* text) { return analysis.resolve(MomentSpec::parse(text)).position; };
  EXPECT_EQ(position("peak"), 3);
  EXPECT_EQ(position("event:2"), 3);
  EXPECT_EQ(position("0.0000035s"), 3);
  EXPECT_EQ(position("mark:round#1"), 2);
  EXPECT_EQ(position("mark:round"), 5);
  EXPECT_THROW(position("mark:other"), Unsupported);
  EXPECT_THROW(position("event:5"), Error);
  EXPECT_THROW(position("1s"), Error);
  EXPECT_THROW(position("soon"), Error);
}

TEST(History, NamesTheRequestThatGrewTheHeapDespiteFreeSpace) {
  constexpr uint64_t kStart = TraceBuilder::kHeap;
  TraceBuilder trace;
  trace.brk(kStart, kStart + 64 * kKiB);
  trace.allocate(kBase + 32 * kKiB, 10, trace.stack({"middle"}));
  const StackId large = trace.stack({"large"});
  trace.brk(kStart + 64 * kKiB, kStart + 128 * kKiB, large);
  trace.allocate(kBase + 33 * kKiB, 40 * kKiB, large);
  Analysis analysis(trace.finish());
  const History history = build_history(analysis, ProcessId{});
  ASSERT_EQ(history.brk_events.size(), 2);
  EXPECT_EQ(history.brk_events[1].request, 40 * kKiB);
  EXPECT_EQ(history.brk_events[1].free_bytes, 64 * kKiB - 32);
  ASSERT_EQ(history.needless_growth.size(), 1);
  EXPECT_EQ(history.needless_growth[0].stack, large);
}

TEST(History, APeakIsAboveThoseBeforeAndNotBelowThoseAfter) {
  const std::vector<double> values{0, 1, 3, 3, 1, 0, 2, 5, 4, 4, 9};
  EXPECT_EQ(find_peaks(values, 2), (std::vector<size_t>{2, 7}));
  EXPECT_EQ(find_peaks(values, 6), (std::vector<size_t>{10}));
}

}  // namespace
}  // namespace mprofiler::analyzer
