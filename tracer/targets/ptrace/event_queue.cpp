#include "tracer/targets/ptrace/event_queue.h"

namespace mprofiler::tracer {

using logformat::Event;
using logformat::EventKind;

EventQueue::EventQueue(ProcessImage& image)
    : image_(image), sample_bytes_(image.sink().recording().settings().sample_bytes) {
  sampler_.start(monotonic_nanoseconds(), sample_bytes_);
}

bool EventQueue::takes(uint64_t size) {
  if (sample_bytes_ == 0) return true;
  if (sampler_.skips(size)) return false;
  sampler_.draw_next(sample_bytes_);
  return true;
}

void EventQueue::add(const Event& event) {
  constexpr size_t kMostWaiting = 1 << 16;
  if (sample_bytes_ != 0 && event.kind == EventKind::allocate) sampled_blocks_.insert(event.address);
  if (event.kind == EventKind::release) sampled_blocks_.erase(event.address);
  image_.memory_guard().note(event);
  waiting_.push_back({event, false});
  waiting_.size() < kMostWaiting ? write_decided() : flush();
}

void EventQueue::add_undecided(const Event& event) {
  // The earlier call was left by a jump, or a signal handler has interrupted it.
  decide(event.thread, true);
  if (event.kind == EventKind::release) sampled_blocks_.erase(event.address);
  waiting_.push_back({event, true});
}

void EventQueue::decide(logformat::ThreadId thread, bool has_succeeded) {
  if (assumed_successes_.erase(thread) != 0 && !has_succeeded) {
    image_.sink().recording().add_notice({"a realloc failed after it had been recorded as done", 1});
  }
  for (auto& [event, is_undecided] : waiting_) {
    if (event.thread != thread || !std::exchange(is_undecided, false) || has_succeeded) continue;
    if (event.kind == EventKind::unmap) {
      event.size = 0;
    } else {
      event.kind = EventKind::failed_realloc;
      if (sample_bytes_ != 0) sampled_blocks_.insert(event.address);
    }
  }
  write_decided();
}

void EventQueue::flush() {
  for (Entry& entry : waiting_) {
    if (std::exchange(entry.is_undecided, false)) assumed_successes_.insert(entry.event.thread);
  }
  write_decided();
}

void EventQueue::write_decided() {
  for (; !waiting_.empty() && !waiting_.front().is_undecided; waiting_.pop_front(), ++written_) {
    const Event& event = waiting_.front().event;
    event.kind == EventKind::brk ? image_.add_break(event) : image_.sink().add(event);
  }
}

}  // namespace mprofiler::tracer
