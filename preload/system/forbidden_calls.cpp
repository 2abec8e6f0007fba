#include "preload/system/forbidden_calls.h"

#include <atomic>

#include "preload/arch/machine.h"

namespace mprofiler::preload {
namespace {

// A CallSet, and above it a count of the restrictions made.
constexpr uint64_t kOneRestriction = uint64_t{1} << 52;
static_assert(ring::kUnseenFilter < kOneRestriction);
std::atomic<uint64_t> forbidden_in_first_thread, forbidden_in_other_threads;

uintptr_t first_thread;  // its thread pointer; 0 after an attach

std::atomic<unsigned> open_group;
std::atomic<int> calls_under_way[2];

}  // namespace

void start_with_forbidden_calls(ring::CallSet inherited) {
  first_thread = thread_pointer();
  forbidden_in_first_thread = forbidden_in_other_threads = inherited % kOneRestriction;
}

ring::CallSet forbidden_calls() {
  return (thread_pointer() == first_thread ? forbidden_in_first_thread : forbidden_in_other_threads) % kOneRestriction;
}

Restriction::Restriction(ring::CallSet calls, bool reaches_all_threads) {
  const auto add_to = [calls](std::atomic<uint64_t>& forbidden) {
    Change change{.before = forbidden};
    do {
      change.after = (change.before | calls) + kOneRestriction;
    } while (!forbidden.compare_exchange_weak(change.before, change.after));
    return change;
  };
  other_threads_ = add_to(forbidden_in_other_threads);
  if (reaches_all_threads || thread_pointer() == first_thread) first_thread_ = add_to(forbidden_in_first_thread);
}

void Restriction::undo() const {
  const auto take_back = [](std::atomic<uint64_t>& forbidden, Change change) {
    forbidden.compare_exchange_strong(change.after, change.before);
  };
  take_back(forbidden_in_first_thread, first_thread_);
  take_back(forbidden_in_other_threads, other_threads_);
}

CallUnderWay::CallUnderWay() : group_(open_group % 2) { ++calls_under_way[group_]; }

CallUnderWay::~CallUnderWay() { --calls_under_way[group_]; }

void CallUnderWay::forget_all() { calls_under_way[0] = calls_under_way[1] = 0; }

unsigned CallUnderWay::close_group() { return open_group++ % 2; }

bool CallUnderWay::has_calls(unsigned group) { return calls_under_way[group] > 0; }

}  // namespace mprofiler::preload
