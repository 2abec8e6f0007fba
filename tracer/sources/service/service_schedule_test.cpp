#include "tracer/sources/service/service_schedule.h"

#include <gtest/gtest.h>

namespace mprofiler::tracer {
namespace {

constexpr uint64_t kMillisecond = 1'000'000, kMinute = 60'000 * kMillisecond, kInterval = 100 * kMillisecond;

// How many periodic samples of this cost are taken in ten minutes.
unsigned periodic_samples(uint64_t cost, bool keeps_changing) {
  ServiceSchedule schedule(kInterval);
  unsigned count = 0;
  for (uint64_t now = 0; now < 10 * kMinute; now += 10 * kMillisecond) {
    const ServiceSchedule::Size size{.processes = keeps_changing ? now : 1};
    if (!schedule.wants_look(now) || !schedule.is_due(now, size)) continue;
    schedule.charge(cost, now, size);
    ++count;
  }
  return count;
}

TEST(ServiceSchedule, TakesAHundredthOfTheTimeAtMost) { EXPECT_EQ(periodic_samples(60 * kMillisecond, true), 100); }

TEST(ServiceSchedule, SamplesAQuietServiceOnceAMinuteInTheEnd) {
  // After 0.1, 1, 3, 7, 15, 31 and 63 seconds, and then every 60.
  EXPECT_EQ(periodic_samples(kMillisecond, false), 7 + 8);
}

TEST(ServiceSchedule, LeavesAVastProcessAloneBetweenMarks) {
  ServiceSchedule schedule(kInterval);
  EXPECT_FALSE(schedule.is_due(kMinute, {.processes = 1, .largest = 100ULL << 30}));
  EXPECT_TRUE(schedule.allows_mark(kMinute));
}

TEST(ServiceSchedule, MarksBorrowASecondAndThenKeepToTheBudget) {
  ServiceSchedule schedule(kInterval);
  unsigned count = 0;
  for (; schedule.allows_mark(0); ++count) schedule.charge(100 * kMillisecond, 0, {});
  EXPECT_EQ(count, 11);
  EXPECT_TRUE(schedule.allows_exit(0, 0, true));
  EXPECT_FALSE(schedule.allows_exit(0, 1 << 30, false));
  EXPECT_TRUE(schedule.allows_mark(10'000 * kMillisecond));
}

}  // namespace
}  // namespace mprofiler::tracer
