#include "analyzer/replay/sustained.h"

namespace mprofiler::analyzer {
namespace {

using States = std::span<const HeldState>;

constexpr uint64_t kMillisecond = 1'000'000;

uint64_t percent(uint64_t whole, uint64_t share) { return whole / 100 * share + whole % 100 * share / 100; }

uint64_t length_of(States states) { return minus_or_zero(states.back().until, states.front().since); }

// A state that lasts this long is no mere step on the way to another.
uint64_t pause_in(States states) { return std::clamp(length_of(states) / 20, 100 * kMillisecond, 500 * kMillisecond); }

// Teardown is the last decline of live data, back to its top or to a pause. A long decline in which much is
// allocated, in bytes or in calls, is work.
States without_teardown(States states, uint64_t pause) {
  const HeldState& last = states.back();
  // The sample at the exit takes a time of its own, which is no pause of the program.
  const uint64_t end = last.is_exit && states.size() > 1
                           ? std::max(states[states.size() - 2].since, minus_or_zero(last.since, pause))
                           : UINT64_MAX;
  size_t top = states.size() - 1;
  for (size_t index = states.size(); index-- > 0;) {
    const HeldState& state = states[index];
    const bool is_busy = last.allocated - state.allocated > minus_or_zero(state.live_bytes, last.live_bytes) ||
                         last.allocations - state.allocations > (last.moment.position - state.moment.position) / 4;
    if (is_busy && std::min(last.since, end) >= state.until + pause) break;
    if (state.live_bytes > states[top].live_bytes) top = index;
    if (std::min(states[top].until, end) >= state.since + pause) break;
  }
  return states.first(top + 1);
}

// A start-up spike rises from the start without a pause, and is over for good in the first half of the work.
States without_start_up(States states, uint64_t pause) {
  const uint64_t start = states.front().since;
  size_t top = 0, level_start = 0, end = 0;
  uint64_t settled = UINT64_MAX;  // the first RSS that was held for a pause
  for (; end < states.size() && states[end].rss_anon + kMiB >= percent(states[top].rss_anon, 75); ++end) {
    if (states[end].rss_anon > states[top].rss_anon) top = end;
    if (states[end].rss_anon > percent(states[level_start].rss_anon, 110) + kMiB) level_start = end;
    if (states[end].since >= states[level_start].since + pause)
      settled = std::min(settled, std::max(states[level_start].rss_anon, states[level_start].live_bytes));
  }
  if (end == states.size() || settled < states[top].rss_anon / 2) return states;
  const States rest = states.subspan(end);
  return length_of(rest) >= std::max(pause, minus_or_zero(rest.front().since, start)) ? rest : states;
}

// The largest RSS that was held for a twentieth of the time in all, or for half a second.
uint64_t held_level(States states) {
  std::vector<std::pair<uint64_t, uint64_t>> held;
  for (const HeldState& state : states) held.emplace_back(state.rss_anon, length_of({&state, 1}));
  std::ranges::sort(held, std::greater());
  uint64_t missing = std::min(length_of(states) / 20, 500 * kMillisecond);
  for (const auto& [rss_anon, time] : held) {
    if (time >= missing) return rss_anon;
    missing -= time;
  }
  return held.back().first;
}

const HeldState* latest(States states, FunctionRef<bool(const HeldState&)> is_wanted) {
  const auto found = std::find_if(states.rbegin(), states.rend(), is_wanted);
  return found == states.rend() ? nullptr : &*found;
}

bool are_alike(const HeldState& one, const HeldState& other, uint64_t share) {
  const auto is_near = [&](uint64_t HeldState::*figure) {
    return std::max(one.*figure, other.*figure) - std::min(one.*figure, other.*figure) <=
           percent(other.rss_anon, share);
  };
  return is_near(&HeldState::rss_anon) && is_near(&HeldState::live_bytes);
}

const HeldState* most_wasteful_mark(States states, uint64_t least_rss) {
  const HeldState* best = nullptr;
  for (const HeldState& state : states) {
    if (state.kind != HeldState::Kind::mark || state.rss_anon < least_rss) continue;
    if (best == nullptr || state.waste + kSmallestPage > best->waste) best = &state;
  }
  return best;
}

const HeldState* largest_measured(States states) {
  const HeldState* best = nullptr;
  for (const HeldState& state : states) {
    if (state.kind >= HeldState::Kind::measured && (best == nullptr || state.rss_anon >= best->rss_anon)) best = &state;
  }
  return best;
}

// A program that reaches its size just before it ends has no pause to tell its work from its teardown. But if it
// allocates again after freeing, and only then frees much of the rest, it was still at work.
bool works_on_after(const Course& course, States work, uint64_t level) {
  const HeldState& last = course.last_allocation;
  const auto reached =
      std::ranges::find_if(work, [&](const HeldState& state) { return state.rss_anon >= percent(level, 97); });
  const bool was_held = length_of({reached, work.end()}) > percent(length_of(course.states), 15);
  return !was_held && last.moment.position > work.back().moment.position && last.rss_anon >= percent(level, 90) &&
         last.live_bytes >= course.states.back().live_bytes + work.back().live_bytes / 4;
}

}  // namespace

HeldState sustained_state(const Course& course) {
  using Kind = HeldState::Kind;
  const States all = course.states;
  const uint64_t pause = pause_in(all);
  States work = course.has_teardown ? without_teardown(all, pause) : all;
  if (course.has_start_up) work = without_start_up(work, pause);
  const uint64_t level = held_level(work), nearly = percent(level, 90);

  // A mark says that the program is at work, wherever it lies.
  if (const HeldState* mark = most_wasteful_mark(all, nearly)) return *mark;
  if (!course.is_read && works_on_after(course, work, level)) return course.last_allocation;
  const HeldState& last = *latest(work, [&](const HeldState& state) { return state.rss_anon >= percent(level, 97); });
  const auto latest_alike = [&](Kind kind, uint64_t share) {
    return latest(work, [&](const HeldState& state) { return state.kind >= kind && are_alike(state, last, share); });
  };
  for (const uint64_t share : {3, 10}) {
    if (const HeldState* measured = latest_alike(Kind::measured, share)) return *measured;
  }
  if (course.is_read) {
    const HeldState* reading = largest_measured(work);
    if (reading == nullptr || reading->rss_anon < level / 2) reading = largest_measured(all);
    if (reading != nullptr) return *reading;
  }
  const HeldState* sample = latest_alike(Kind::sample, 3);
  return sample != nullptr ? *sample : last;
}

bool renames_sample(const Step& step, const Moment& sample, bool is_of_exit) {
  if (step.event.kind == EventKind::mark) return sample.position == step.index;
  return step.event.kind == EventKind::process_end && (is_of_exit || step.process.trace().quality().inspected);
}

// As note_call for each, but a state is put together only where it is needed.
void CourseRecorder::on_run(const CallRun& run) {
  const uint64_t object_bytes = run.process.objects().live().totals().bytes;
  uint64_t allocated = current_.allocated, allocations = current_.allocations, live_bytes = current_.live_bytes;
  // Sets `state` to that after the last event before `end` that `counts`, if there is one.
  const auto take_last = [&](size_t end, HeldState& state, auto counts) {
    while (end != 0 && !counts(run.events[end - 1])) --end;
    if (end == 0) return;
    const CallEffect& effect = run.effects[end - 1];
    state = {.moment = {run.process.id(), run.index + end, run.events[end - 1].time},
             .rss_anon = effect.resident,
             .live_bytes = effect.heap_bytes + object_bytes,
             .waste = effect.waste,
             .allocated = allocated,
             .allocations = allocations};
  };
  const auto has_lasting_state = [](const Event& event) { return !is_within_realloc(event); };
  for (size_t at = 0; at < run.events.size(); ++at) {
    const Event& event = run.events[at];
    if (is_estimate_due(event.time, live_bytes)) [[unlikely]] {
      take_last(at, current_, has_lasting_state);
      keep_estimate();
    }
    const uint64_t if_allocates = mask_if(event.kind == EventKind::allocate);
    allocated += if_allocates & event.size;
    allocations += if_allocates & 1;
    if (has_lasting_state(event)) live_bytes = run.effects[at].heap_bytes + object_bytes;
  }
  take_last(run.events.size(), current_, has_lasting_state);
  take_last(run.events.size(), course_.last_allocation,
            [](const Event& event) { return event.kind == EventKind::allocate; });
}

void CourseRecorder::keep_estimate() {
  constexpr size_t kMostEstimates = 4096;
  std::vector<HeldState>& states = course_.states;
  next_time_ = current_.moment.time + time_step_;
  kept_live_ = current_.live_bytes;
  if (current_.moment.position <= (states.empty() ? 0 : states.back().moment.position)) return;
  states.push_back(current_);
  if (++estimates_ < kMostEstimates + states.size() / 2) return;
  size_t seen = 0;
  estimates_ -= std::erase_if(
      states, [&](const HeldState& state) { return state.kind == HeldState::Kind::estimate && ++seen % 2 == 0; });
  // Only the step that has brought about the estimates grows.
  const bool is_by_time = minus_or_zero(current_.moment.time, states.front().moment.time) / time_step_ >= estimates_;
  (is_by_time ? time_step_ : live_step_) *= 2;
}

void CourseRecorder::note_with_samples(const Step& step) {
  using Kind = HeldState::Kind;
  const ReplayedProcess& replayed = step.process;
  const Event& event = step.event;
  if (comes_from_target(event.kind)) return note_call(step, current_.rss_anon, 0);
  const Moment now{replayed.id(), step.index + 1, event.time};
  const Reading* reading = replayed.has_layout() ? nullptr : replayed.reading();
  std::vector<HeldState>& states = course_.states;
  if (event.kind == EventKind::residency) {
    keep_estimate();
    const SampleInfo& sample = replayed.trace().samples()[event.size];
    states.push_back(current_ = {.moment = now,
                                 .rss_anon = sample.rss_anon,
                                 .live_bytes = replayed.live_bytes(),
                                 .waste = reading != nullptr ? reading->waste : replayed.waste(),
                                 .allocated = current_.allocated,
                                 .allocations = current_.allocations,
                                 .kind = reading != nullptr || (replayed.has_layout() && replayed.is_measured())
                                             ? Kind::measured
                                             : Kind::sample,
                                 .is_exit = sample.reason == logformat::Residency::Reason::exit});
    return;
  }
  if (states.empty() || states.back().kind != Kind::measured) return;
  HeldState& last = states.back();
  if (!renames_sample(step, last.moment, last.is_exit)) return;
  last.moment = now;
  if (event.kind == EventKind::mark) last.kind = Kind::mark;
}

Course CourseRecorder::finish(const ReplayedProcess& replayed, const Moment& exit) {
  keep_estimate();
  const Quality& quality = replayed.trace().quality();
  if (course_.states.empty()) course_.states.push_back({.moment = exit});
  std::vector<HeldState>& states = course_.states;
  RangeSet stalled;
  for (const logformat::Stall& stall : replayed.trace().stalls_of(replayed.id())) stalled.add({stall.start, stall.end});
  uint64_t own_time = 0;
  for (size_t index = 0; index < states.size(); ++index) {
    const Range held{states[index].moment.time, states[std::min(index + 1, states.size() - 1)].moment.time};
    states[index].since = own_time;
    states[index].until = own_time += held.size() - stalled.bytes_in(held);
  }
  course_.has_start_up = !quality.attached_late;
  course_.has_teardown = !replayed.trace().closes_recording(minus_or_zero(exit.position, 1));
  course_.is_read = !replayed.has_layout();
  return std::move(course_);
}

}  // namespace mprofiler::analyzer
