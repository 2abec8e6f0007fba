// Decides when a recording reads a heap. A reading takes time by the size of the heap, and room in the trace, while a
// recording may run for days, set thousands of marks, or follow thousands of processes.
#pragma once

#include <cstdint>
#include <optional>

#include "tracer/recording/settings.h"

namespace mprofiler::tracer {

enum class Occasion : uint8_t {
  periodic,
  program_mark,
  outside_mark,  // from `mprofiler --mark`
  end,           // the process exits, or the recording ends
};

constexpr logformat::Residency::Reason reason_of(Occasion occasion) {
  using Reason = logformat::Residency::Reason;
  return occasion == Occasion::periodic ? Reason::periodic : occasion == Occasion::end ? Reason::exit : Reason::mark;
}

// Times are nanoseconds since the recording began.
class ReadingSchedule {
 public:
  // What the schedule knows of one program image.
  struct Image {
    bool is_root = false;        // the user has named it
    bool needs_reading = false;  // the calls do not give its whole heap, so only a reading gives it a ledger
    bool wants_references = false;
    bool is_attached = false;  // it, or an ancestor
    bool is_first_urgent = false;
    uint64_t next_periodic = 0;
    std::optional<double> cost_per_byte;  // of its RSS, at its last reading
    double mark_debt = 0;                 // recent readings at marks; time pays them off
    uint64_t last_mark = 0;

    // Whether its readings are worth a pause, and a notice if they fail.
    bool is_paused() const { return needs_reading || wants_references; }
  };

  explicit ReadingSchedule(const Settings& settings)
      : fixed_interval_(settings.read_interval), sample_interval_(settings.interval) {}

  // Whether a heap of this size is read at all.
  static bool is_worth_reading(const Image& image, uint64_t rss_anon);
  bool allows(const Image& image, Occasion occasion, uint64_t rss_anon, uint64_t now) const;
  // The CPU time after which a reading that only corrects a full recording is given up.
  static uint64_t longest_correction(Occasion occasion, uint64_t now);
  // After every attempt, whether or not it gave a reading.
  void charge(Image& image, Occasion occasion, uint64_t rss_anon, uint64_t began, uint64_t now);
  // Its next periodic reading is a whole interval away, or after a failure a part of one.
  void postpone(Image& image, uint64_t now) const;
  void retry_soon(Image& image, uint64_t now) const;

 private:
  uint64_t interval_at(uint64_t now) const;
  double mark_debt_at(const Image& image, uint64_t now) const;

  std::optional<uint64_t> fixed_interval_;
  uint64_t sample_interval_;
  // Over all processes.
  uint64_t spent_periodically_ = 0, spent_at_marks_ = 0, spent_at_ends_ = 0;
  uint64_t largest_at_end_ = 0;
  unsigned marks_read_ = 0;
};

}  // namespace mprofiler::tracer
