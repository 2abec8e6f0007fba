// The readings of one program image during a recording. For the session's thread.
//
// A sampled or attached process has a ledger only through them, so it is paused if it will not stand still by itself,
// and a failure gets a notice. In a full recording they only correct the analyzer's model: the process runs on, the
// reading counts if it made no call meanwhile, and a failure is of no consequence. With
// --references every process is read in the first way.
#pragma once

#include "tracer/inspect/process/running_heap.h"
#include "tracer/sources/heap/reading_schedule.h"
#include "tracer/sources/process_image.h"

namespace mprofiler::tracer {

class HeapReadings {
 public:
  struct Request {
    Occasion occasion = Occasion::periodic;
    uint64_t rss_anon = 0;
    pid_t waiting_thread = 0;  // that waits for the tracer, by the id that it knows itself by
    // The ptrace back end lets no allocator call begin or return while the session's thread is busy here.
    bool are_calls_held = false;
    std::optional<std::string> why_not_to_pause;
    // Takes in the calls that the process has made, without waiting for it.
    std::function<void()> take_in_calls = [] {};
    std::function<bool()> has_new_calls = [] { return false; };
  };

  HeapReadings(ProcessImage& image, ReadingSchedule& schedule, ReadingSchedule::Image plan);

  const ReadingSchedule::Image& plan() const { return plan_; }
  bool is_allowed(Occasion occasion, uint64_t rss_anon) const {
    return schedule_.allows(plan_, occasion, rss_anon, recording_.now());
  }
  void postpone() { schedule_.postpone(plan_, recording_.now()); }
  void retry_soon() { schedule_.retry_soon(plan_, recording_.now()); }

  // Adds a reading and its sample to the log, and returns the sample. Empty if it added nothing.
  std::optional<logformat::Residency> read(const Request& request);
  // Tells the user, once, if the process has no ledger without readings.
  void report_failure(const std::string& reason);

 private:
  struct Result {
    HeapReading reading;
    logformat::Residency sample;
    std::optional<HeapReferences> references;
  };

  // Empty if there is no heap yet. Throws Error.
  std::optional<Result> attempt(const Request& request);
  bool find_heap();
  RunningHeap::Options options_for(const Request& request) const;
  bool has_room_for(const Result& result);
  void store(Result& result);
  void store_beside_calls(Result& result);

  ProcessImage& image_;
  Recording& recording_;
  ReadingSchedule& schedule_;
  ReadingSchedule::Image plan_;
  std::optional<RunningHeap> heap_;
  ModuleCatalogue modules_;
  unsigned failures_in_row_ = 0;  // readings with problems count too
  bool has_reported_failure_ = false, has_reported_pause_ = false;
};

}  // namespace mprofiler::tracer
