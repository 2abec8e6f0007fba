// Takes the residency samples and heap readings of one program image, in step with its calls. For the session's thread.
#pragma once

#include "tracer/sources/heap/heap_readings.h"
#include "tracer/sources/rings/ring_collector.h"

namespace mprofiler::tracer {

class ImageSampler {
 public:
  // `rings` stays empty under the ptrace back end. Both must outlive this.
  ImageSampler(ProcessImage& image, std::optional<RingCollector>& rings)
      : image_(image), rings_(rings), recording_(image.sink().recording()) {}

  void start_readings(ReadingSchedule& schedule, const ReadingSchedule::Image& plan) {
    readings_.emplace(image_, schedule, plan);
  }
  // After each round over the rings.
  void note_round() { is_busy_ = std::exchange(calls_at_round_, calls()) != calls(); }

  // Unless it is periodic, it comes with a reading if the schedule allows one.
  void sample(Occasion occasion, pid_t waiting_thread = 0);
  bool is_unchanged_since_sample() const { return rings_ && state_at_sample_ == state(); }

  uint64_t next_reading() const { return readings_ ? readings_->plan().next_periodic : UINT64_MAX; }
  // Takes the periodic reading that is due, or puts it off.
  void read_periodically();

 private:
  struct State {
    uint64_t calls = 0, rss_anon = 0;
    bool operator==(const State&) const = default;
  };

  uint64_t calls() const;
  State state() const { return {.calls = calls(), .rss_anon = image_.rss_anon().value_or(0)}; }
  bool read(Occasion occasion, uint64_t rss_anon, pid_t waiting_thread);
  void note_sample(const logformat::Residency& sample, uint64_t rss_before);

  ProcessImage& image_;
  std::optional<RingCollector>& rings_;
  Recording& recording_;
  std::optional<HeapReadings> readings_;
  std::optional<State> state_at_sample_, state_at_reading_;
  uint64_t calls_at_round_ = 0;
  bool is_busy_ = false;
};

}  // namespace mprofiler::tracer
