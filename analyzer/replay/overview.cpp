#include "analyzer/replay/overview.h"

namespace mprofiler::analyzer {

OverviewObserver::OverviewObserver(const Trace& trace) : trace_(&trace), running_(trace.processes().size()) {
  for (uint32_t id = 0; id < running_.size(); ++id) {
    const Moment never{ProcessId{id}};
    overview_.processes.push_back({never, never, never, never, never, never, never});
  }
  overview_.sample_positions.resize(trace.samples().size());
  for (const SampleInfo& sample : trace.samples()) {
    uint64_t& peak = overview_.processes[index_of(sample.process)].peak_rss_anon;
    peak = std::max(peak, sample.rss_anon);
  }
}

[[gnu::always_inline]] inline void OverviewObserver::count_blocks(const Step& step, ProcessOverview& process,
                                                                  Running& running) {
  uint64_t change = 0;
  for (const Block& block : step.released) {
    if (step.event.kind == EventKind::release) running.releases += trace_->weight_of(block.size());
    if (!step.process.inherited(block)) change -= trace_->estimated_bytes(block.size());
  }
  if (step.event.kind == EventKind::allocate) {
    const uint64_t bytes = trace_->estimated_bytes(step.event.size);
    running.allocations += trace_->weight_of(step.event.size);
    process.totals.allocated_bytes += bytes;
    change += bytes;
  }
  process.totals.peak_live_bytes = std::max(process.totals.peak_live_bytes, running.own_live_bytes += change);
  live_bytes_ += change;
  if (live_bytes_ > overview_.totals.peak_live_bytes) {
    overview_.totals.peak_live_bytes = live_bytes_;
    overview_.peak = {step.process.id(), step.index + 1, step.event.time};
  }
}

void OverviewObserver::on_event(const Step& step) {
  const ReplayedProcess& replayed = step.process;
  ProcessOverview& process = overview_.processes[index_of(replayed.id())];
  Running& running = running_[index_of(replayed.id())];
  const Moment now{replayed.id(), step.index + 1, step.event.time};
  const EventKind kind = step.event.kind;
  if (process.events++ == 0) process.start = process.peak = process.worst = running.worst_before.moment = now;
  if (kind == EventKind::allocate || kind == EventKind::release) {
    count_blocks(step, process, running);
  } else if (kind == EventKind::thread_create) {
    ++process.totals.created_threads;
  }
  if (replayed.live().totals().bytes > process.largest_heap) {
    process.largest_heap = replayed.live().totals().bytes;
    process.peak = now;
  }

  running.course.on_event(step);
  if (kind == EventKind::object_allocate && replayed.objects().live().totals().bytes > process.most_object_bytes) {
    process.most_object_bytes = replayed.objects().live().totals().bytes;
    process.object_peak = now;
  }
  if (!comes_from_target(kind)) note_sample(step, now);
  // The release that shrinks the heap comes before its brk event, but the state between the two never lasted.
  if (kind == EventKind::brk && step.event.address < step.event.size && running.worst_at + 1 == replayed.own_events()) {
    process.worst = running.worst_before.moment;
    process.worst_waste = running.worst_before.waste;
  }
  const uint64_t waste = replayed.waste();
  // Without a model of how the allocator returns memory, waste is known only at samples.
  if (waste > process.worst_waste && replayed.allocator().facts.is_modelled && !is_within_realloc(step.event)) {
    note_waste(process, running, now, replayed.own_events(), waste);
  }
  running.own_events = replayed.own_events();
}

inline void OverviewObserver::note_waste(ProcessOverview& process, Running& running, const Moment& now,
                                         uint64_t own_events, uint64_t waste) {
  running.worst_before = {process.worst, process.worst_waste};
  running.worst_at = own_events;
  process.worst = now;
  process.worst_waste = waste;
}

// Without a branch that depends on the kind of call, since no processor could predict it.
void OverviewObserver::on_run(const CallRun& run) {
  const ReplayedProcess& replayed = run.process;
  ProcessOverview& process = overview_.processes[index_of(replayed.id())];
  Running& running = running_[index_of(replayed.id())];
  const bool is_modelled = replayed.allocator().facts.is_modelled;
  const uint64_t live_in_others = live_bytes_ - running.own_live_bytes;
  uint64_t own_live = running.own_live_bytes, own_peak = process.totals.peak_live_bytes, allocations = 0, allocated = 0;
  for (size_t at = 0; at < run.events.size(); ++at) {
    const Event& event = run.events[at];
    const CallEffect& effect = run.effects[at];
    const auto now = [&] { return Moment{replayed.id(), run.index + at + 1, event.time}; };
    const uint64_t if_allocates = mask_if(event.kind == EventKind::allocate);
    allocations += if_allocates & 1;
    allocated += if_allocates & event.size;
    own_live += (if_allocates & event.size) -
                (~if_allocates & (replayed.inherited(effect.released) ? 0 : effect.released.size()));
    own_peak = std::max(own_peak, own_live);
    if (live_in_others + own_live > overview_.totals.peak_live_bytes) {
      overview_.totals.peak_live_bytes = live_in_others + own_live;
      overview_.peak = now();
    }
    if (effect.heap_bytes > process.largest_heap) {
      process.largest_heap = effect.heap_bytes;
      process.peak = now();
    }
    if (effect.waste > process.worst_waste && is_modelled && !is_within_realloc(event)) {
      note_waste(process, running, now(), running.own_events + at + 1, effect.waste);
    }
  }
  process.events += run.events.size();
  process.totals.allocated_bytes += allocated;
  process.totals.peak_live_bytes = own_peak;
  running.own_events += run.events.size();
  running.allocations += static_cast<double>(allocations);
  running.releases += static_cast<double>(run.events.size() - allocations);
  running.own_live_bytes = own_live;
  live_bytes_ = live_in_others + own_live;
  running.course.on_run(run);
}

void OverviewObserver::note_sample(const Step& step, const Moment& now) {
  ProcessOverview& process = overview_.processes[index_of(now.process)];
  Running& running = running_[index_of(now.process)];
  const Event& event = step.event;
  if (event.kind == EventKind::residency) {
    overview_.sample_positions[event.size] = now.position;
    running.fullest_at.reset();
    if (trace_->samples()[event.size].rss_anon == process.peak_rss_anon) running.fullest_at = step.process.own_events();
  }
  if (running.fullest_at == step.process.own_events()) process.fullest = now;

  if (!step.process.has_layout() && step.process.reading() != nullptr) note_reading(step, now);
  if (!step.process.at_sample()) return;
  const uint64_t waste = step.process.waste();
  if (waste >= running.worst_sample.waste) running.worst_sample = {now, waste};
  if (event.kind == EventKind::mark && waste >= running.worst_mark.waste) running.worst_mark = {now, waste};
}

void OverviewObserver::note_reading(const Step& step, const Moment& now) {
  Running& running = running_[index_of(now.process)];
  const Reading& reading = *step.process.reading();
  if (step.event.kind == EventKind::residency) {
    running.readings.push_back(overview_.readings.size());
    running.was_read_at_exit = trace_->samples()[step.event.size].reason == logformat::Residency::Reason::exit;
    return overview_.readings.push_back({.moment = now,
                                         .rss_anon = reading.sample->rss_anon,
                                         .live_bytes = reading.live_bytes,
                                         .waste = reading.waste});
  }
  if (running.readings.empty()) return;
  Moment& moment = overview_.readings[running.readings.back()].moment;
  if (!renames_sample(step, moment, running.was_read_at_exit)) return;
  moment = now;
  if (step.event.kind == EventKind::mark && reading.waste >= running.worst_mark.waste)
    running.worst_mark = {now, reading.waste};
}

// A mark that comes close to the worst is preferred, as it is among samples.
void OverviewObserver::choose_among_readings(ProcessOverview& process, const Running& running) const {
  const auto largest = [&](uint64_t ReadMoment::*figure) {
    return overview_.readings[std::ranges::max(running.readings, {},
                                               [&](size_t index) { return overview_.readings[index].*figure; })];
  };
  process.fullest = largest(&ReadMoment::rss_anon).moment;
  const ReadMoment worst = largest(&ReadMoment::waste);
  const Candidate& mark = running.worst_mark;
  const bool prefers_mark = mark.moment.position != 0 && mark.waste >= worst.waste - worst.waste / 50;
  process.worst = prefers_mark ? mark.moment : worst.moment;
  process.worst_waste = prefers_mark ? mark.waste : worst.waste;
  if (!trace_->quality().inspected) return;
  process.peak = worst.moment;
  process.largest_heap = worst.live_bytes;
}

void OverviewObserver::on_process_end(const ReplayedProcess& replayed, uint64_t position, uint64_t time) {
  ProcessOverview& process = overview_.processes[index_of(replayed.id())];
  Running& running = running_[index_of(replayed.id())];
  process.exit = {replayed.id(), position, time};
  process.sustained = sustained_state(running.course.finish(replayed, process.exit)).moment;
  if (process.events == 0) process.start = process.peak = process.worst = process.exit;
  if (process.fullest.position == 0) process.fullest = process.peak;
  // After a crash there is no sample at the end, and the last one may be long ago.
  if (!replayed.at_sample() && replayed.pages().resident().bytes() > process.peak_rss_anon)
    process.fullest = process.exit;
  process.totals.allocations = to_count(running.allocations);
  process.totals.releases = to_count(running.releases);
  process.totals.unfreed_bytes = running.own_live_bytes;
  process.totals.mismatches = replayed.live().mismatches();
  live_bytes_ -= running.own_live_bytes;

  process.worst_mark = running.worst_mark.moment;
  process.worst_mark_waste = running.worst_mark.waste;
  const uint64_t most = std::max(process.worst_waste, running.worst_sample.waste);
  if (most == 0) process.worst = process.exit;
  for (const Candidate& measured : {running.worst_mark, running.worst_sample}) {
    if (measured.moment.position == 0 || measured.waste < most - most / 50) continue;
    process.worst = measured.moment;
    process.worst_waste = measured.waste;
    break;
  }
  if (!running.readings.empty()) choose_among_readings(process, running);
}

void OverviewObserver::on_finish() {
  for (const ProcessOverview& process : overview_.processes) overview_.totals.add(process.totals);
}

void Totals::add(const Totals& other) {
  allocations += other.allocations;
  allocated_bytes += other.allocated_bytes;
  releases += other.releases;
  created_threads += other.created_threads;
  peak_live_bytes = std::max(peak_live_bytes, other.peak_live_bytes);
  unfreed_bytes += other.unfreed_bytes;
  mismatches.unknown_releases += other.mismatches.unknown_releases;
  mismatches.displaced_blocks += other.mismatches.displaced_blocks;
}

}  // namespace mprofiler::analyzer
