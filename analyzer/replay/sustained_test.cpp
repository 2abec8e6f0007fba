#include "analyzer/replay/sustained.h"

#include <gtest/gtest.h>

namespace mprofiler::analyzer {
namespace {

using Kind = HeldState::Kind;

// In milliseconds and MiB.
struct Phase {
  uint64_t length, rss, live;
  Kind kind = Kind::estimate;
};

Course course_of(const std::vector<Phase>& phases) {
  Course course;
  uint64_t time = 0;
  for (const Phase& phase : phases) {
    const Moment moment{.position = course.states.size(), .time = time};
    time += phase.length * 1'000'000;
    course.states.push_back({.moment = moment,
                             .rss_anon = phase.rss * kMiB,
                             .live_bytes = phase.live * kMiB,
                             .waste = (phase.rss - phase.live) * kMiB,
                             .since = moment.time,
                             .until = time,
                             .kind = phase.kind});
  }
  return course;
}

size_t sustained_phase(const std::vector<Phase>& phases) { return sustained_state(course_of(phases)).moment.position; }

TEST(Sustained, LeavesOutTeardownHoweverSlow) {
  EXPECT_EQ(sustained_phase({{10, 1, 1}, {900, 100, 100}, {90, 100, 70}, {90, 100, 40}, {90, 100, 10}, {0, 100, 0}}),
            1);
}

TEST(Sustained, TakesAPauseBeforeTeardownForWork) {
  EXPECT_EQ(sustained_phase({{10, 1, 1}, {10, 100, 100}, {500, 100, 5}, {5, 100, 2}, {0, 100, 0}}), 2);
}

TEST(Sustained, TakesAnAllocationWithinTheLastDeclineForWorkUnlessThePeakWasHeld) {
  for (const auto& [peak_length, expected] : {std::pair<uint64_t, size_t>{40, 4}, {400, 2}}) {
    Course course = course_of(
        {{90, 1, 1}, {400, 90, 90}, {peak_length, 180, 180}, {20, 180, 130}, {5, 180, 90}, {5, 90, 40}, {0, 9, 0}});
    course.last_allocation = course.states[4];
    EXPECT_EQ(sustained_state(course).moment.position, expected);
  }
}

TEST(Sustained, LeavesOutASpikeOnlyAtTheStart) {
  EXPECT_EQ(sustained_phase({{10, 1, 1}, {900, 500, 500}, {3000, 100, 100}, {0, 1, 0}}), 2);
  EXPECT_EQ(sustained_phase({{900, 9, 9}, {10, 9, 9}, {900, 500, 500}, {3000, 100, 100}, {0, 1, 0}}), 2);
}

TEST(Sustained, IgnoresAPeakThatIsNotHeld) {
  EXPECT_EQ(sustained_phase({{2000, 100, 100}, {5, 900, 900}, {2000, 100, 100}, {0, 1, 0}}), 2);
}

TEST(Sustained, PrefersAMarkOrASampleOnlyIfItIsNearlyAsLarge) {
  EXPECT_EQ(sustained_phase({{500, 95, 95, Kind::mark}, {500, 100, 100}, {0, 1, 0}}), 0);
  EXPECT_EQ(sustained_phase({{500, 80, 80, Kind::mark}, {500, 100, 100}, {0, 1, 0}}), 1);
  EXPECT_EQ(sustained_phase({{500, 99, 99, Kind::measured}, {500, 100, 100}, {0, 1, 0}}), 0);
  EXPECT_EQ(sustained_phase({{50, 100, 100, Kind::measured}, {500, 100, 5}, {0, 100, 0}}), 1);
}

}  // namespace
}  // namespace mprofiler::analyzer
