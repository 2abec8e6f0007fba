#pragma once

#include <functional>
#include <vector>

#include "logformat/log/event.h"

namespace mprofiler::logformat {

// Sequences of events that are each in order, and have yet to be merged.
class EventRuns {
 public:
  explicit EventRuns(size_t expected_events) { events_.reserve(expected_events); }

  // An event whose `order` is below the previous one's starts another run.
  void add(uint64_t order, const Event& event) {
    if (events_.empty() || order < events_.back().order) run_starts_.push_back(events_.size());
    events_.push_back({order, event});
    latest_time_ = std::max(latest_time_, event.time);
  }

  size_t size() const { return events_.size(); }
  uint64_t latest_time() const { return latest_time_; }

  void visit_in_order(const std::function<void(const Event&)>& visit) const;

 private:
  struct OrderedEvent {
    uint64_t order;
    Event event;
  };

  std::vector<OrderedEvent> events_;
  std::vector<size_t> run_starts_;
  uint64_t latest_time_ = 0;
};

}  // namespace mprofiler::logformat
