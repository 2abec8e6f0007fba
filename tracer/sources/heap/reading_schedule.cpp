#include "tracer/sources/heap/reading_schedule.h"

#include <algorithm>
#include <utility>

namespace mprofiler::tracer {
namespace {

constexpr uint64_t kMillisecond = 1'000'000, kSecond = 1000 * kMillisecond;

// An interval is a quarter of the recording's age, which gives about 60 readings on the first day and 24 on each other.
constexpr uint64_t kShortestInterval = kSecond, kLongestInterval = 3600 * kSecond, kAgePerInterval = 4;

// For how much of a recording's time there may be one part of reading. A user who sets the interval wants more.
constexpr uint64_t kTimePerPeriodic = 200, kTimePerFixedPeriodic = 20, kTimePerRequested = 100;
// Only readings between the marks show whether a holder has levelled off.
constexpr uint64_t kTimePerReferences = 50;
// Marks, and the ends of processes, each have this much more. A full recording has a ledger without them.
constexpr uint64_t kAllowanceIfNeeded = 500 * kMillisecond, kAllowanceToCorrect = 30 * kMillisecond;

// A program with a few marks gets a reading at each, however long that takes.
constexpr unsigned kMarksAlwaysRead = 4;
// One that sets them all the time gets this many in a row, and then a few in each interval.
constexpr double kMarksInRow = 32, kMarksPerInterval = 2;

// Below this, a reading would cost a short program more than it could explain or correct.
constexpr uint64_t kSmallestHeap = 8 << 20;

// Until a process has been read once. A walk through all of glibc's blocks takes about this long.
constexpr double kAssumedCostPerByte = 0.7;

}  // namespace

uint64_t ReadingSchedule::interval_at(uint64_t now) const {
  const uint64_t by_age = std::clamp(now / kAgePerInterval, kShortestInterval, kLongestInterval);
  return fixed_interval_.value_or(std::max(by_age, sample_interval_));
}

bool ReadingSchedule::is_worth_reading(const Image& image, uint64_t rss_anon) {
  return rss_anon >= kSmallestHeap || (image.is_root && image.is_paused());
}

double ReadingSchedule::mark_debt_at(const Image& image, uint64_t now) const {
  const double intervals = static_cast<double>(now - image.last_mark) / static_cast<double>(interval_at(now));
  return std::max(image.mark_debt - intervals * kMarksPerInterval, 0.0);
}

bool ReadingSchedule::allows(const Image& image, Occasion occasion, uint64_t rss_anon, uint64_t now) const {
  if (image.wants_references && occasion != Occasion::periodic) {
    return occasion != Occasion::program_mark || mark_debt_at(image, now) < kMarksInRow;
  }
  const bool is_wanted_mark = image.needs_reading && reason_of(occasion) == logformat::Residency::Reason::mark;
  if (!is_wanted_mark && !is_worth_reading(image, rss_anon)) return false;
  const uint64_t budget = (image.needs_reading ? kAllowanceIfNeeded : kAllowanceToCorrect) + now / kTimePerRequested;
  switch (occasion) {
    case Occasion::periodic: {
      // The time must have been earned before it is spent, since the recording may end at any moment.
      const double cost = image.cost_per_byte.value_or(kAssumedCostPerByte) * static_cast<double>(rss_anon);
      const uint64_t usual = image.wants_references ? kTimePerReferences : kTimePerPeriodic;
      const uint64_t earned = now / (fixed_interval_ ? kTimePerFixedPeriodic : usual);
      return image.is_first_urgent || spent_periodically_ + static_cast<uint64_t>(cost) <= earned;
    }
    case Occasion::program_mark:
      return marks_read_ < kMarksAlwaysRead || (spent_at_marks_ < budget && mark_debt_at(image, now) < kMarksInRow);
    case Occasion::outside_mark:
      return true;
    case Occasion::end:
      // The process that matters most is often the largest, below a script or a build tool.
      return image.is_root || spent_at_ends_ < budget || rss_anon > 2 * largest_at_end_;
  }
  return false;
}

// A mark is a moment that the user cares about.
uint64_t ReadingSchedule::longest_correction(Occasion occasion, uint64_t now) {
  const bool is_mark = reason_of(occasion) == logformat::Residency::Reason::mark;
  return (is_mark ? kAllowanceIfNeeded : kAllowanceToCorrect) + now / kTimePerRequested;
}

void ReadingSchedule::charge(Image& image, Occasion occasion, uint64_t rss_anon, uint64_t began, uint64_t now) {
  const uint64_t cost = now - began;
  // The part of the cost that is the same for any heap would make a small one seem dear.
  image.cost_per_byte = static_cast<double>(cost) / static_cast<double>(std::max(rss_anon, kSmallestHeap));
  // An attach's first reading is part of attaching.
  if (std::exchange(image.is_first_urgent, false) && occasion == Occasion::periodic) return;
  if (occasion == Occasion::periodic) {
    spent_periodically_ += cost;
  } else if (occasion == Occasion::program_mark) {
    spent_at_marks_ += cost;
    ++marks_read_;
    image.mark_debt = mark_debt_at(image, now) + 1;
    image.last_mark = now;
  } else if (occasion == Occasion::end) {
    spent_at_ends_ += cost;
    largest_at_end_ = std::max(largest_at_end_, rss_anon);
  }
}

void ReadingSchedule::postpone(Image& image, uint64_t now) const { image.next_periodic = now + interval_at(now); }

void ReadingSchedule::retry_soon(Image& image, uint64_t now) const {
  constexpr uint64_t kRetriesPerInterval = 8;
  image.next_periodic = now + interval_at(now) / kRetriesPerInterval;
}

}  // namespace mprofiler::tracer
