#include "tracer/targets/ptrace/event_queue.h"

namespace mprofiler::tracer {

using logformat::Event;
using logformat::EventKind;

EventQueue::EventQueue(ProcessImage& image)
    : image_(image),
      sample_bytes_(image.sink().recording().settings().sample_bytes),
      extras_taken_(allocators::ExtraSchedule::head_start(image.sink().totals().extra_samples)) {
  sampler_.start(monotonic_nanoseconds(), sample_bytes_, extras_taken_);
}

// Gives the events of extra samples their own kinds.
void EventQueue::note_sampled(Event& event) {
  if (sample_bytes_ == 0) return;
  if (event.kind == EventKind::allocate) {
    const uint8_t extra_spacing = sampler_.extra_spacing(event.size);
    sampled_blocks_[event.address] = extra_spacing != 0;
    if (extra_spacing != 0) {
      event.kind = EventKind::extra_allocate;
      event.alignment_log2 = extra_spacing;
      ++extras_taken_;
    }
    sampler_.draw_next(sample_bytes_, extras_taken_);
  } else if (event.kind == EventKind::release) {
    const auto block = sampled_blocks_.extract(event.address);
    if (block && block.mapped()) event.kind = EventKind::extra_release;
  }
}

void EventQueue::add(Event event) {
  constexpr size_t kMostWaiting = 1 << 16;
  note_sampled(event);
  image_.memory_guard().note(event);
  waiting_.push_back({event, false});
  waiting_.size() < kMostWaiting ? write_decided() : flush();
}

void EventQueue::add_undecided(Event event) {
  // The earlier call was left by a jump, or a signal handler has interrupted it.
  decide(event.thread, true);
  note_sampled(event);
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
      if (sample_bytes_ != 0) sampled_blocks_[event.address] = event.kind == EventKind::extra_release;
      event.kind = EventKind::failed_realloc;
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
