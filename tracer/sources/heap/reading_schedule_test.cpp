#include "tracer/sources/heap/reading_schedule.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace mprofiler::tracer {
namespace {

constexpr uint64_t kMilli = 1'000'000, kOneSecond = 1000 * kMilli, kHour = 3600 * kOneSecond, kDay = 24 * kHour;
constexpr uint64_t kMebibyte = 1 << 20;
constexpr ReadingSchedule::Image kSampledRoot{.is_root = true, .needs_reading = true};

struct Spending {
  uint64_t readings = 0, time = 0;
};

// Processes that change all the time, and whose reading takes `cost`.
Spending read_periodically(size_t processes, uint64_t rss_anon, uint64_t cost, uint64_t duration) {
  ReadingSchedule schedule({});
  std::vector images(processes, kSampledRoot);
  Spending spent;
  for (uint64_t now = 0; now < duration;) {
    ReadingSchedule::Image& image = *std::ranges::min_element(images, {}, &ReadingSchedule::Image::next_periodic);
    now = std::max(now, image.next_periodic);
    schedule.retry_soon(image, now);
    if (now >= duration || !schedule.allows(image, Occasion::periodic, rss_anon, now)) continue;
    schedule.charge(image, Occasion::periodic, rss_anon, now, now + cost);
    schedule.postpone(image, now += cost);
    spent = {.readings = spent.readings + 1, .time = spent.time + cost};
  }
  return spent;
}

// `count` occasions of one kind, `pause` apart, each in a new process unless they are marks.
Spending read_at(Occasion occasion, uint64_t count, uint64_t pause, uint64_t rss_anon, uint64_t cost) {
  ReadingSchedule schedule({});
  ReadingSchedule::Image image = kSampledRoot;
  Spending spent;
  for (uint64_t now = pause; count-- > 0; now += pause) {
    if (occasion == Occasion::end) image = {.needs_reading = true};
    if (!schedule.allows(image, occasion, rss_anon, now)) continue;
    schedule.charge(image, occasion, rss_anon, now, now + cost);
    now += cost;
    spent = {.readings = spent.readings + 1, .time = spent.time + cost};
  }
  return spent;
}

TEST(ReadingSchedule, PeriodicReadingsOfAllProcessesTakeHalfAPercent) {
  for (const uint64_t duration : {10 * kOneSecond, kHour, kDay}) {
    for (const size_t processes : {1, 50}) {
      const Spending spent = read_periodically(processes, 1024 * kMebibyte, 700 * kMilli, duration);
      EXPECT_LE(spent.time, duration / 200);
      EXPECT_EQ(spent.readings == 0, duration < kHour);
    }
  }
}

TEST(ReadingSchedule, AnOldRecordingIsReadHourly) {
  const auto readings_within = [](uint64_t time) { return read_periodically(1, kMebibyte, kMilli, time).readings; };
  EXPECT_LT(readings_within(kDay), 70);
  EXPECT_EQ(readings_within(8 * kDay) - readings_within(kDay), 7 * 24);
}

TEST(ReadingSchedule, AFewMarksAreReadAtAnyCostAndManyAreNot) {
  EXPECT_EQ(read_at(Occasion::program_mark, 4, kMilli, 1024 * kMebibyte, 9 * kOneSecond).readings, 4);
  EXPECT_LT(read_at(Occasion::program_mark, 10'000, kMilli, 64 * kMebibyte, 50 * kMilli).time, kOneSecond);
  EXPECT_LT(read_at(Occasion::program_mark, kDay / kOneSecond, kOneSecond, kMebibyte, kMilli).readings, 200);
  EXPECT_EQ(read_at(Occasion::outside_mark, 100, kMilli, kMebibyte, kOneSecond).readings, 100);
}

TEST(ReadingSchedule, ManyShortProcessesCostLittle) {
  EXPECT_EQ(read_at(Occasion::end, 5000, kMilli, kMebibyte, kMilli).readings, 0);
  const Spending spent = read_at(Occasion::end, 5000, 100 * kMilli, 100 * kMebibyte, 50 * kMilli);
  EXPECT_GT(spent.readings, 50);
  EXPECT_LT(spent.time, 6 * kOneSecond);
}

}  // namespace
}  // namespace mprofiler::tracer
