// Decides when a recording samples the whole service. Such a sample takes time by the number of processes, mappings and
// pages, and a process's mmap calls wait while the kernel walks its pages. Times are nanoseconds.
#pragma once

#include <cstdint>

namespace mprofiler::tracer {

class ServiceSchedule {
 public:
  // What is cheap to learn of all processes together.
  struct Size {
    uint64_t processes = 0;
    uint64_t anon = 0, other = 0;  // resident
    uint64_t largest = 0;          // the RSS of one process
  };

  explicit ServiceSchedule(uint64_t interval) : interval_(interval), next_look_(interval) {}

  // Whether it is time to take a Size and ask is_due.
  bool wants_look(uint64_t now) const { return now >= next_look_; }
  bool is_due(uint64_t now, const Size& size);
  bool allows_mark(uint64_t now) const;
  // The exit of a process that is larger than any before it counts as a mark.
  bool allows_exit(uint64_t now, uint64_t rss_anon, bool is_root);
  void charge(uint64_t cost, uint64_t now, const Size& size);

 private:
  bool has_changed(const Size& size) const;

  uint64_t interval_;
  uint64_t next_look_;
  uint64_t last_ = 0, quiet_period_ = 0;
  uint64_t paid_off_ = 0;  // when all samples so far will be within their share of the time
  uint64_t largest_at_exit_ = 0;
  Size size_;
};

}  // namespace mprofiler::tracer
