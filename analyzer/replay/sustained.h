// Finds the moment `sustained` of one process: the most memory that it held while at work. docs/manalyze.md has the
// rules.
#pragma once

#include "analyzer/replay/moment.h"
#include "analyzer/replay/replay.h"

namespace mprofiler::analyzer {

// A process's state after an event.
struct HeldState {
  enum class Kind : uint8_t { estimate, sample, measured, mark };  // only the last two give an exact ledger

  Moment moment;
  uint64_t rss_anon = 0, live_bytes = 0, waste = 0;
  uint64_t allocated = 0, allocations = 0;  // bytes and calls since the start
  // When it began, and when the next did, on a clock that stands still while the process waits for the recorder.
  uint64_t since = 0, until = 0;
  Kind kind = Kind::estimate;
  bool is_exit = false;  // it was sampled because the process ends
};

struct Course {
  std::vector<HeldState> states;  // in order, and never empty
  HeldState last_allocation;
  bool has_start_up = true, has_teardown = true;  // whether the recording can show them
  bool is_read = false;                           // only measured states have a ledger at all
};

HeldState sustained_state(const Course& course);

// A mark or the exit that directly follows a sample is the same heap under a better name.
bool renames_sample(const Step& step, const Moment& sample, bool is_of_exit);

// Keeps a few thousand states of a process, beside those of its samples.
class CourseRecorder {
 public:
  void on_event(const Step& step) {
    const Event& event = step.event;
    if (!comes_from_target(event.kind) || !step.process.has_layout()) return note_with_samples(step);
    note_call(step, step.process.pages().resident().bytes(), step.process.waste());
  }
  void on_run(const CallRun& run);
  Course finish(const ReplayedProcess& replayed, const Moment& exit);

 private:
  bool is_estimate_due(uint64_t time, uint64_t live_bytes) const {
    return time >= next_time_ || live_bytes - kept_live_ + live_step_ > 2 * live_step_;
  }
  void note_call(const Step& step, uint64_t rss_anon, uint64_t waste) {
    const Event& event = step.event;
    if (is_estimate_due(event.time, current_.live_bytes)) keep_estimate();
    if (is_within_realloc(event)) return;
    const bool allocates = as_block_kind(event.kind) == EventKind::allocate;
    const HeldState state{.moment = {step.process.id(), step.index + 1, event.time},
                          .rss_anon = rss_anon,
                          .live_bytes = step.process.live_bytes(),
                          .waste = waste,
                          .allocated = current_.allocated + (allocates ? event.size : 0),
                          .allocations = current_.allocations + (allocates ? 1 : 0)};
    current_ = state;
    if (allocates) course_.last_allocation = state;
  }
  void note_with_samples(const Step& step);
  void keep_estimate();

  Course course_;
  HeldState current_;
  size_t estimates_ = 0;
  uint64_t time_step_ = 250'000, live_step_ = 64 * kKiB;  // both double when there are too many estimates
  uint64_t next_time_ = 0, kept_live_ = 0;
};

}  // namespace mprofiler::analyzer
