#include "preload/core/event_order.h"

#include "logformat/ring/ring_records.h"

namespace mprofiler::preload {
namespace {

constexpr uintptr_t kNoPrivilege = 1;
// A claim takes effect after this many events, by when every other core has seen it. A sole writer then counts this
// many from each stamp.
constexpr uint32_t kEventsPerTurn = 256;
// Threads that keep disturbing each other claim less and less often.
constexpr uint32_t kMostEventsBetweenClaims = 1 << 16;

}  // namespace

void EventOrder::start(uint32_t slot) {
  constexpr uint32_t kCountsPerLine = 8, kLines = kOwnEventCounts / kCountsPerLine;
  count_ = slot < kOwnEventCounts ? &inherited.event_counts[slot % kLines * kCountsPerLine + slot / kLines] : nullptr;
  privilege_ = kNoPrivilege;
  has_claimed_ = false;
  events_left_ = events_between_claims_ = kEventsPerTurn;
}

// Where the clock cannot be trusted or read, a shared counter stands in for it from then on.
uint64_t EventOrder::read_stamp(bool has_common_clock) {
  if (!process.counts_stamps.load(std::memory_order_acquire)) {
    const uint64_t now = has_common_clock && !is_forbidden(kClockCall) ? read_cycle_counter() : 0;
    if (now != 0) return now;
    process.counts_stamps = true;
  }
  ++shared_writes_;
  return ring::kFirstCountedOrder + process.counted_stamps.fetch_add(kEventsPerTurn);
}

void EventOrder::set_sole_writer(uintptr_t writer) {
  ++shared_writes_;
  process.sole_writer.store(writer);
}

void EventOrder::stamp(bool has_common_clock) {
  // Counted first, so that a child that another thread forks meanwhile misses no event before its own.
  if (count_ != nullptr) {
    ++*count_;
  } else {
    __atomic_fetch_add(&inherited.other_event_count, 1, __ATOMIC_SEQ_CST);
  }
  const uint64_t now = read_stamp(has_common_clock);
  value_ = now > value_ ? now : value_ + 1;

  // Read after the stamp: a claim that this does not see leads to later stamps than this one.
  const uintptr_t writer = process.sole_writer.load();
  if (writer == address_of(this)) {
    has_claimed_ = true;
    if (events_left_ != 0) --events_left_;
    if (events_left_ != 0) return;
    privilege_ = writer;
    events_left_ = events_between_claims_ = kEventsPerTurn;
    return;
  }
  if (has_claimed_) {
    has_claimed_ = false;
    privilege_ = kNoPrivilege;
    if (events_between_claims_ < kMostEventsBetweenClaims) events_between_claims_ *= 2;
    events_left_ = events_between_claims_;
  }
  if (count_ != nullptr && --events_left_ == 0) {
    has_claimed_ = true;
    events_left_ = kEventsPerTurn;
    set_sole_writer(address_of(this));
  } else if (writer != 0) {
    set_sole_writer(0);
  }
}

}  // namespace mprofiler::preload
