#include "analyzer/analysis/waits/tally.h"

#include <gtest/gtest.h>

#include "analyzer/testing/trace_builder.h"

namespace mprofiler::analyzer {
namespace {

constexpr WaitThreadId kWaiter{1}, kWaker{2};
constexpr ResourceId kEpoll{1}, kPipe{2};

void add_wait_tables(logformat::LogWriter& log) {
  log.add(logformat::WaitMethod{"bpf", true});
  log.add(logformat::WaitProcess{WaitProcessId{1}, 100});
  log.add(logformat::WaitThread{kWaiter, WaitProcessId{1}, 100, "before renaming"});
  log.add(logformat::WaitThread{kWaker, WaitProcessId{1}, 101, "waker"});
  log.add(logformat::WaitThread{kWaiter, WaitProcessId{1}, 100, "\x1b[2Jwaiter"});
  log.add(WaitResource{kEpoll, WaitResource::Type::epoll});
  log.add(WaitResource{kPipe, WaitResource::Type::pipe});
}

TEST(WaitTally, AWaitOverSeveralIntervalsEndsAsItsLastPartDoes) {
  TraceBuilder trace;
  add_wait_tables(trace.log());
  trace.log().add(logformat::WaitInterval{0, 100, {}, {{kWaiter, kEpoll, {}, {}, {}, {}, false, true, 100, 1}}});
  trace.log().add(logformat::WaitInterval{
      100, 200, {}, {{kWaiter, kEpoll, {}, {}, {}, {}, true, true, 100, 0}}, {}, {{kEpoll, kPipe, true}}});
  trace.log().add(logformat::WaitInterval{
      200, 300, {}, {{kWaiter, kEpoll, kPipe, WaitRow::Ending::thread, kWaker, {}, true, false, 40, 0}}});
  const Trace opened(trace.finish());
  const WaitTrace waits(opened);
  EXPECT_EQ(waits.thread(kWaiter).name, "\\x1b[2Jwaiter");

  const WaitKey key{kWaiter, kEpoll, kPipe, WaitRow::Ending::thread, kWaker};
  const WaitTally whole = tally_waits(waits), part = tally_waits(waits, {50, 150});
  ASSERT_EQ(whole.waits.size(), 1U);
  EXPECT_EQ(whole.waits.at(key).time, 240U);
  EXPECT_EQ(whole.waits.at(key).count, 1U);
  EXPECT_EQ(whole.watched.at(kEpoll).at(kPipe), 140U);
  EXPECT_EQ(part.waits.at(key).time, 100U);
  EXPECT_EQ(part.duration(), 100U);
}

TEST(WaitTally, RefusesIntervalsThatBreakTheFormat) {
  const logformat::WaitInterval kBroken[] = {{0, 1, {{WaitThreadId{3}}}},
                                             {0, 1, {}, {{kWaiter, ResourceId{3}}}},
                                             {0, 1, {}, {{.waker = WaitThreadId{3}}}},
                                             {0, 1, {}, {{.stack = StackId{1000}}}},
                                             {0, 1, {}, {}, {{kWaiter, ResourceId{3}}}},
                                             {0, 1, {}, {}, {}, {{kEpoll, ResourceId{3}}}},
                                             {2, 1}};
  for (const logformat::WaitInterval& interval : kBroken) {
    TraceBuilder trace;
    add_wait_tables(trace.log());
    trace.log().add(interval);
    const Trace opened(trace.finish());
    EXPECT_THROW(tally_waits(WaitTrace(opened)), logformat::FormatError);
  }
}

}  // namespace
}  // namespace mprofiler::analyzer
