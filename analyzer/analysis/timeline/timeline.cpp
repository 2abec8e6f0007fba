#include "analyzer/analysis/timeline/timeline.h"

#include <set>

#include "logformat/log/probe_records.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

constexpr size_t kLaneSlots = 2048;

class HeapLanes final : public Observer {
 public:
  HeapLanes(const Trace& trace, std::optional<uint32_t> pid, TimeSpan span)
      : trace_(trace),
        pid_(pid),
        processes_(trace.processes().size()),
        live_(span, kLaneSlots),
        waste_(span, kLaneSlots),
        allocations_(span, kLaneSlots) {}

  void on_event(const Step& step) override {
    if (pid_ && trace_.process(step.process.id()).pid != *pid_) return;
    if (step.event.time != time_ && time_) add_points();
    time_ = step.event.time;
    Holding& own = processes_[index_of(step.process.id())];
    const Holding before = own;
    if (step.event.kind == EventKind::allocate || step.event.kind == EventKind::release) {
      for (const Block& block : step.released) {
        if (!step.process.inherited(block)) own.live -= trace_.estimated_bytes(block.size());
      }
    }
    if (step.event.kind == EventKind::allocate) {
      own.live += trace_.estimated_bytes(step.event.size);
      calls_ += trace_.weight_of(step.event.size);
    }
    if (step.process.has_layout()) own.waste = step.process.waste();
    has_layout_ |= step.process.has_layout();
    sum_.live += own.live - before.live + std::exchange(ended_.live, 0);
    sum_.waste += own.waste - before.waste + std::exchange(ended_.waste, 0);
    most_live_ = std::max(most_live_, sum_.live);
  }

  // It leaves the sums with the next event, so the last process does not end in a drop to 0.
  void on_process_end(const ReplayedProcess& replayed, uint64_t /*position*/, uint64_t /*time*/) override {
    const Holding own = std::exchange(processes_[index_of(replayed.id())], {});
    ended_.live -= own.live;
    ended_.waste -= own.waste;
  }

  void add_lanes_to(std::vector<Lane>& lanes) {
    if (time_) add_points();
    const uint32_t pid = pid_.value_or(0);
    using Accuracy = Lane::Accuracy;
    const Accuracy of_blocks = trace_.quality().sampled ? Accuracy::from_sampled_allocations : Accuracy::exact;
    const auto add = [&](const char* name, const char* unit, Lane::Shape shape, PointCollector& points,
                         Accuracy accuracy) {
      lanes.push_back({.name = name, .source = "heap", .unit = unit, .pid = pid, .shape = shape, .accuracy = accuracy});
      if (accuracy != Accuracy::no_layout) lanes.back().points = points.finish();
    };
    add("live", "bytes", Lane::Shape::held, live_, of_blocks);
    add("waste", "bytes", Lane::Shape::held, waste_,
        has_layout_ ? Accuracy::between_residency_samples : Accuracy::no_layout);
    add("allocations", "", Lane::Shape::cumulative, allocations_, of_blocks);
  }

 private:
  struct Holding {
    uint64_t live = 0, waste = 0;
  };

  // Many events share one time.
  void add_points() {
    const auto time = static_cast<double>(time_.value_or(0));
    if (most_live_ > sum_.live) live_.add({time, static_cast<double>(most_live_)});
    live_.add({time, static_cast<double>(sum_.live)});
    waste_.add({time, static_cast<double>(sum_.waste)});
    // The calls came soon after their time stamp, not spread over a pause that follows them.
    constexpr double kStampReach = 1e6;
    if (time - last_time_ > kStampReach || stored_calls_ == 0) allocations_.add({time, stored_calls_});
    allocations_.add({time, stored_calls_ = calls_});
    last_time_ = time;
    most_live_ = 0;
  }

  const Trace& trace_;
  std::optional<uint32_t> pid_;
  std::vector<Holding> processes_;
  Holding sum_, ended_;
  uint64_t most_live_ = 0;
  double calls_ = 0, stored_calls_ = 0, last_time_ = 0;
  std::optional<uint64_t> time_;
  bool has_layout_ = false;
  PointCollector live_, waste_, allocations_;
};

std::vector<Lane> recorded_lanes(const Trace& trace, TimeSpan span) {
  constexpr size_t kSlotsOfAllLanes = 1 << 20;
  std::vector<Lane> lanes;
  for (const logformat::Series& series : trace.series()) {
    const auto shape = series.cumulative            ? Lane::Shape::cumulative
                       : series.source == "program" ? Lane::Shape::held
                                                    : Lane::Shape::sampled;
    lanes.push_back({series.name, series.source, series.unit, series.pid, shape, series.unavailable});
  }
  const size_t slots = std::clamp<size_t>(kSlotsOfAllLanes / (lanes.size() + 1), 1, kLaneSlots);
  std::vector<PointCollector> collectors(lanes.size(), PointCollector(span, slots));
  trace.log().for_each<logformat::SeriesPoint>([&](const logformat::SeriesPoint& point) {
    if (point.series >= lanes.size()) throw logformat::FormatError("a point names an unknown series");
    // Probes take their last sample just after the end. A trace that was cut short has no end.
    const uint64_t time = trace.end() ? std::min(point.time, trace.duration()) : point.time;
    collectors[point.series].add({static_cast<double>(time), point.value});
  });
  trace.log().for_each<logformat::SeriesNote>([&](const logformat::SeriesNote& note) {
    if (note.series >= lanes.size()) throw logformat::FormatError("a note names an unknown series");
    lanes[note.series].note = printable(note.text);
  });
  for (size_t index = 0; index < lanes.size(); ++index) lanes[index].points = collectors[index].finish();
  return lanes;
}

uint64_t last_time_of(const Trace& trace) {
  uint64_t last = trace.duration();
  if (!trace.end()) {
    trace.log().for_each<logformat::SeriesPoint>([&](const auto& point) { last = std::max(last, point.time); });
  }
  return last;
}

void keep_process(std::vector<Lane>& lanes, uint32_t pid) {
  std::set<std::pair<std::string, std::string>> own;
  for (const Lane& lane : lanes) {
    if (lane.pid == pid) own.emplace(lane.source, lane.name);
  }
  std::erase_if(lanes, [&](const Lane& lane) {
    return lane.pid == 0 ? own.contains({lane.source, lane.name}) : lane.pid != pid;
  });
  for (Lane& lane : lanes) lane.includes_other_processes = lane.pid == 0;
}

// The probes' threads add their series in any order.
std::pair<size_t, std::string_view> place_in_timeline(const Lane& lane) {
  constexpr std::string_view kFirst[] = {"heap", "memory", "service", "smaps", "perf", "cpu", "io"};
  return {std::ranges::find(kFirst, lane.source) - std::begin(kFirst), lane.source};
}

}  // namespace

Timeline build_timeline(Analysis& analysis, const Scope& scope, bool with_heap) {
  const Trace& trace = analysis.trace();
  const uint64_t end = std::max(std::min(scope.to.time, last_time_of(trace)), scope.from.time + 1);
  Timeline timeline{{static_cast<double>(scope.from.time), static_cast<double>(end)}};
  timeline.lanes = recorded_lanes(trace, timeline.span);
  if (with_heap && trace.quality().traces_allocations) {
    HeapLanes heap(trace, scope.pid, timeline.span);
    analysis.replay({&heap});
    heap.add_lanes_to(timeline.lanes);
  }
  if (scope.pid) keep_process(timeline.lanes, *scope.pid);
  std::ranges::stable_sort(timeline.lanes, {}, place_in_timeline);
  for (const logformat::Mark& mark : trace.marks()) {
    if (mark.time >= scope.from.time && mark.time <= end) {
      timeline.marks.push_back({mark.name, static_cast<double>(mark.time)});
    }
  }
  return timeline;
}

}  // namespace mprofiler::analyzer
