#include "tracer/sources/service/service_schedule.h"

#include <algorithm>

namespace mprofiler::tracer {
namespace {

constexpr uint64_t kSecond = 1'000'000'000;
// Periodic samples take a hundredth of the time.
constexpr uint64_t kTimePerCost = 100;
// Marks may borrow from the time to come, until they have cost a second.
constexpr uint64_t kLongestDebt = kTimePerCost * kSecond;
// Pages that are copied after a fork change no size, so a service that seems to stand still is sampled too.
constexpr uint64_t kLongestQuietPeriod = 60 * kSecond;
// The kernel holds up a process's mmap calls while it walks one mapping, which at this size can take 80 ms.
constexpr uint64_t kLargestWalked = 8ULL << 30;

bool differs(uint64_t before, uint64_t after, uint64_t by_one_in) {
  constexpr uint64_t kLeastChange = 1 << 20;
  return std::max(before, after) - std::min(before, after) > std::max(before / by_one_in, kLeastChange);
}

}  // namespace

// The residency samples follow anonymous memory closely anyway.
bool ServiceSchedule::has_changed(const Size& size) const {
  return size.processes != size_.processes || differs(size_.anon, size.anon, 4) || differs(size_.other, size.other, 16);
}

bool ServiceSchedule::is_due(uint64_t now, const Size& size) {
  next_look_ = now + interval_;
  return now >= paid_off_ && size.largest <= kLargestWalked && (has_changed(size) || now >= last_ + quiet_period_);
}

bool ServiceSchedule::allows_mark(uint64_t now) const { return paid_off_ <= now + kLongestDebt; }

bool ServiceSchedule::allows_exit(uint64_t now, uint64_t rss_anon, bool is_root) {
  const bool is_largest = rss_anon > largest_at_exit_;
  largest_at_exit_ = std::max(largest_at_exit_, rss_anon);
  return is_root || now >= paid_off_ || (is_largest && allows_mark(now));
}

void ServiceSchedule::charge(uint64_t cost, uint64_t now, const Size& size) {
  paid_off_ = std::max(paid_off_, now) + cost * kTimePerCost;
  quiet_period_ = has_changed(size) ? kSecond : std::clamp(2 * quiet_period_, kSecond, kLongestQuietPeriod);
  next_look_ = now + interval_;
  last_ = now;
  size_ = size;
}

}  // namespace mprofiler::tracer
