#include "analyzer/analysis/history.h"

namespace mprofiler::analyzer {
namespace {

uint64_t work_of_point(const ReplayedProcess& replayed) {
  return replayed.live().heap().page_count() + replayed.objects().live().heap().page_count() +
         8 * replayed.pages().resident().run_count() + 8 * replayed.pages().space().run_count() +
         8 * replayed.live().mappings().entry_count();
}

}  // namespace

HistoryObserver::HistoryObserver(const Trace& trace, const HistoryOptions& options)
    : trace_(&trace), options_(options), running_(trace.processes().size()) {
  options_.points = std::max<uint64_t>(options.points, 1);
  uint64_t events = minus_or_zero(std::min(options.to, trace.event_count()), options.from);
  if (options.expected_events != 0) events = std::min(events, options.expected_events);
  stride_ = std::max<uint64_t>((events + options_.points - 1) / options_.points, 1);
  for (uint32_t id = 0; id < running_.size(); ++id) {
    histories_.push_back(
        {.process = ProcessId{id}, .has_layout = options.at_readings || !trace.why_no_replay(ProcessId{id})});
  }
}

void HistoryObserver::on_event(const Step& step) {
  const ReplayedProcess& replayed = step.process;
  if ((options_.process && replayed.id() != *options_.process) || step.index >= options_.to) return;
  Running& running = running_[index_of(replayed.id())];
  const Event& event = step.event;
  const bool is_sample = event.kind == EventKind::residency;
  if (is_sample) running.rss_anon = trace_->samples()[event.size].rss_anon;
  if (step.index < options_.from) return;
  if (options_.at_readings) {
    if (is_sample && replayed.reading() != nullptr) add_reading(replayed, step.index + 1, event.time);
    return;
  }

  running.most_live_bytes = std::max(running.most_live_bytes, replayed.live().totals().bytes);
  if (event.kind == EventKind::brk || !running.awaiting_request.empty()) follow_break(step, running);
  bool due = (++running.events_since_point >= stride_ && !is_within_realloc(event)) ||
             histories_[index_of(replayed.id())].points.empty() || step.index + 1 == options_.to;
  if (is_sample && event.time >= running.next_sample_time) {
    running.next_sample_time = event.time + trace_->duration() / options_.points;
    due = true;
  }
  if (event.kind == EventKind::mark) due |= running.mark_points++ < options_.points;
  if (takes_jump(step, running) || due) add_point(replayed, step.index + 1, event.time, is_sample);
}

// A pause may follow a call that changes much, and would be drawn at the level of the point before.
inline bool HistoryObserver::takes_jump(const Step& step, Running& running) const {
  constexpr uint64_t kSpareJumps = 16;
  const uint64_t now = step.process.live().totals().bytes, before = std::exchange(running.live_bytes, now);
  const uint64_t change = std::max(now, before) - std::min(now, before);
  if (change < kMiB || change < running.rss_anon / 20 || is_within_realloc(step.event)) return false;
  // They are rationed by time, so that early ones leave some for the rest.
  if (running.jump_points >= kSpareJumps + step.event.time / (trace_->duration() / options_.points + 1)) return false;
  ++running.jump_points;
  return true;
}

void HistoryObserver::add_point(const ReplayedProcess& replayed, uint64_t position, uint64_t time, bool measured) {
  Running& running = running_[index_of(replayed.id())];
  HistoryPoint point{position, time, replayed.live().totals().bytes, replayed.live().totals().blocks,
                     std::max(running.most_live_bytes, replayed.live().totals().bytes)};
  if (replayed.has_layout()) {
    const auto unpaid = static_cast<int64_t>(minus_or_zero(work_of_point(replayed), running.events_since_point));
    if (unpaid > budget_) return;
    budget_ -= unpaid;
    const HeapUsage usage = measure_usage(replayed.layout());
    point.ledger = usage.ledger;
    point.ratios = usage.ratios;
  } else {
    point.ledger = {.rss_anon = running.rss_anon, .measured = measured};
  }
  histories_[index_of(replayed.id())].points.push_back(point);
  running.events_since_point = running.most_live_bytes = 0;
}

// A run ends before the next point, which needs the heap as it is then.
uint64_t HistoryObserver::longest_run(const ReplayedProcess& replayed) const {
  // A call can also make a point cheaper, though hardly by more than this.
  constexpr uint64_t kMostWorkPerCall = 16;
  if (options_.process && replayed.id() != *options_.process) return CallRun::kLongest;
  const Running& running = running_[index_of(replayed.id())];
  if (!running.awaiting_request.empty() || histories_[index_of(replayed.id())].points.empty()) return 0;
  const uint64_t unaffordable = minus_or_zero(work_of_point(replayed), running.events_since_point + budget_ + 1);
  return std::max(minus_or_zero(stride_, running.events_since_point + 1), unaffordable / kMostWorkPerCall);
}

void HistoryObserver::on_run(const CallRun& run) {
  if (options_.process && run.process.id() != *options_.process) return;
  Running& running = running_[index_of(run.process.id())];
  uint64_t most = running.most_live_bytes;
  for (const CallEffect& effect : run.effects) most = std::max(most, effect.heap_bytes);
  running.most_live_bytes = most;
  running.live_bytes = run.effects.back().heap_bytes;
  running.events_since_point += run.events.size();
}

void HistoryObserver::add_reading(const ReplayedProcess& replayed, uint64_t position, uint64_t time) {
  const HeapLayout heap = replayed.layout();
  const HeapUsage usage = measure_usage(heap);
  histories_[index_of(replayed.id())].points.push_back(
      {position, time, heap.live_bytes, heap.live_blocks, heap.live_bytes, usage.ledger, usage.ratios});
}

void HistoryObserver::follow_break(const Step& step, Running& running) {
  const Event& event = step.event;
  const ReplayedProcess& replayed = step.process;
  if (auto waiting = running.awaiting_request.extract(event.thread)) {
    if (event.kind == EventKind::allocate) waiting.mapped().request = event.size;
    add_brk_event(replayed.id(), waiting.mapped());
  }
  if (event.kind != EventKind::brk) return;
  BrkEvent brk{step.index + 1, event.time, event.size, event.address, event.stack};
  if (replayed.has_layout() && replayed.allocator().facts.is_modelled) {
    brk.free_bytes = minus_or_zero(
        event.size, trace_->process(replayed.id()).heap_start + replayed.live().totals().main_arena_extents);
  }
  if (brk.new_break > brk.old_break) {
    running.awaiting_request[event.thread] = brk;
  } else {
    add_brk_event(replayed.id(), brk);
  }
}

void HistoryObserver::add_brk_event(ProcessId process, const BrkEvent& event) {
  History& history = histories_[index_of(process)];
  Running& running = running_[index_of(process)];
  if (event.grew_despite_free_space()) {
    NeedlessGrowth& growth = running.needless[event.stack];
    growth = {event.stack, growth.count + 1, growth.bytes + (event.new_break - event.old_break),
              std::max(growth.largest_request, event.request)};
  }
  if (history.brk_event_count++ % running.brk_stride != 0) return;
  std::vector<BrkEvent>& kept = history.brk_events;
  kept.push_back(event);
  if (kept.size() <= options_.brk_events) return;
  size_t index = 0;
  std::erase_if(kept, [&](const BrkEvent&) { return index++ % 2 == 1; });
  running.brk_stride *= 2;
}

void HistoryObserver::on_process_end(const ReplayedProcess& replayed, uint64_t position, uint64_t time) {
  const auto& points = histories_[index_of(replayed.id())].points;
  if (!options_.at_readings && !points.empty() && points.back().position != position && position <= options_.to) {
    add_point(replayed, position, time, false);
  }
}

void HistoryObserver::on_finish() {
  for (History& history : histories_) {
    Running& running = running_[index_of(history.process)];
    for (const auto& waiting : running.awaiting_request) add_brk_event(history.process, waiting.second);
    std::ranges::sort(history.brk_events, {}, &BrkEvent::position);
    for (const auto& entry : running.needless) history.needless_growth.push_back(entry.second);
    std::ranges::sort(history.needless_growth, {},
                      [](const NeedlessGrowth& growth) { return std::pair(~growth.bytes, growth.stack); });
    running = {};

    std::vector<double> scores;
    scores.reserve(history.points.size());
    for (const HistoryPoint& point : history.points) scores.push_back(point.ratios.impact_score);
    history.peaks = find_peaks(scores, std::max<size_t>(scores.size() / 25, 1));
    // A score that only rises has no peak by the rule, but its top is what a reader looks for.
    if (history.peaks.empty()) history.peaks = find_peaks(scores, scores.size());
    std::erase_if(history.peaks, [&](size_t index) { return scores[index] == 0; });
  }
}

History build_history(Analysis& analysis, ProcessId process, HistoryOptions options) {
  options.process = process;
  if (analysis.trace().processes().size() > 1) {
    options.expected_events = analysis.overview().processes[index_of(process)].events;
  }
  HistoryObserver observer(analysis.trace(), options);
  const auto replay = analysis.seek({process, options.from});
  replay->add(observer);
  if (options.to < analysis.trace().event_count()) {
    replay->run_to(options.to);
    observer.on_finish();
  } else {
    replay->run();
  }
  return observer.result()[index_of(process)];
}

std::vector<size_t> find_peaks(std::span<const double> values, size_t window) {
  if (values.empty()) return {};
  if (values.size() < 2 * window + 1) return {static_cast<size_t>(std::ranges::max_element(values) - values.begin())};
  std::vector<size_t> peaks;
  for (size_t at = window; at + window < values.size(); ++at) {
    size_t distance = 1;
    while (distance <= window && values[at - distance] < values[at] && values[at + distance] <= values[at]) ++distance;
    if (distance > window) peaks.push_back(at);
  }
  return peaks;
}

}  // namespace mprofiler::analyzer
