#include "logformat/log/event_runs.h"

#include <algorithm>

namespace mprofiler::logformat {

// Neighbouring runs are merged in pairs, round after round. Unlike a heap, that reads and writes memory in sequence.
void EventRuns::visit_in_order(const std::function<void(const Event&)>& visit) const {
  using Place = std::pair<uint64_t, const Event*>;
  std::vector<Place> places, merged(events_.size());
  places.reserve(events_.size());
  for (const OrderedEvent& entry : events_) places.emplace_back(entry.order, &entry.event);

  const auto start_of = [&](size_t run) {
    return static_cast<ptrdiff_t>(run < run_starts_.size() ? run_starts_[run] : events_.size());
  };
  const auto is_earlier = [](const Place& a, const Place& b) { return a.first < b.first; };
  for (size_t width = 1; width < run_starts_.size(); width *= 2) {
    for (size_t run = 0; run < run_starts_.size(); run += 2 * width) {
      const auto middle = places.begin() + start_of(run + width);
      std::merge(places.begin() + start_of(run), middle, middle, places.begin() + start_of(run + 2 * width),
                 merged.begin() + start_of(run), is_earlier);
    }
    places.swap(merged);
  }
  for (const auto& [order, event] : places) visit(*event);
}

}  // namespace mprofiler::logformat
