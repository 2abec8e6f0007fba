#include <gmock/gmock.h>

#include "analyzer/layout/ledger.h"
#include "analyzer/testing/trace_builder.h"

namespace mprofiler::analyzer {
namespace {

// The ledger of an attached process with one resident region of two pages, whose reading has these runs of blocks.
Ledger ledger_of_runs(const std::vector<uint64_t>& runs) {
  using List = logformat::ReadingPart::List;
  constexpr uint64_t kHeap = TraceBuilder::kHeap;
  logformat::Process process = TraceBuilder::usual_process();
  process.origin = logformat::Process::Origin::attach;
  TraceBuilder trace(TraceBuilder::usual_start(), process);
  trace.log().add(logformat::ReadingPart{List::regions, {kHeap, 2 * kSmallestPage, 0}});
  trace.log().add(logformat::ReadingPart{List::blocks, runs});
  trace.log().add(
      logformat::Reading{.has_blocks_in_use = true,
                         .part_count = 2,
                         .kinds = {{.usable = 64, .stride = 64},
                                   {.usable = 64, .stride = 64, .state = logformat::BlockKind::State::cached}}});
  trace.mark("read", {{kHeap, kHeap + 2 * kSmallestPage}});
  Analysis analysis(trace.finish());
  return measure_usage(analysis.heap_at(analysis.resolve(MomentSpec::parse("mark:read")))).ledger;
}

TEST(Reading, CachedBlocksAreFree) {
  const Ledger ledger = ledger_of_runs({TraceBuilder::kHeap, 3, 0, kSmallestPage, 2, 1});
  EXPECT_EQ(ledger.live, 3 * 64);
  EXPECT_EQ(ledger.pinned, kSmallestPage - ledger.live);
  EXPECT_EQ(ledger.retained, kSmallestPage);
}

TEST(Reading, ImpossibleRunsAreRefused) {
  constexpr uint64_t kHeap = TraceBuilder::kHeap;
  for (const std::vector<uint64_t>& runs : std::vector<std::vector<uint64_t>>{
           {kHeap, 1, 2}, {kHeap, 0, 0}, {kHeap, uint64_t{1} << 40, 0}, {kHeap, 2, 0, -uint64_t{64}, 1, 0}}) {
    EXPECT_THROW(ledger_of_runs(runs), logformat::FormatError);
  }
}

TEST(Reading, SizeClassesAreExactOrWithinAnEighth) {
  EXPECT_EQ(logformat::size_class_of(16'376), 16'376);
  EXPECT_EQ(logformat::size_class_of(16'385), 18 * kKiB);
  EXPECT_EQ(logformat::size_class_of(kMiB), kMiB);
  EXPECT_EQ(logformat::size_class_below(kMiB), 960 * kKiB);
  EXPECT_EQ(logformat::size_class_below(18 * kKiB), 16 * kKiB);
}

}  // namespace
}  // namespace mprofiler::analyzer
