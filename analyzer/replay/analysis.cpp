#include "analyzer/replay/analysis.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <set>

#include "analyzer/allocators/known_allocators.h"
#include "analyzer/replay/service_moment.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

std::string list_some(const std::set<std::string>& names) {
  constexpr size_t kListed = 10;
  if (names.size() <= kListed) return names.empty() ? "none" : absl::StrJoin(names, ", ");
  return absl::StrJoin(names.begin(), std::next(names.begin(), kListed), ", ") + ", ...";
}

}  // namespace

Analysis::Analysis(logformat::TraceLocation location, const AnalysisOptions& options)
    : trace_(std::move(location), options.suppressions, options.leaves_out_objects), options_(options) {
  // A trace that is still being written would outgrow its cache at once.
  options_.use_cache &= trace_.event_count() >= options.checkpoint_spacing && trace_.end().has_value();
  options_.use_cache &= !trace_.leaves_out_objects();
  if (options_.use_cache) cache_ = Cache::open(trace_);
  if (cache_) overview_ = cache_->overview();
}

void Analysis::read_on() {
  if (coming_sites_.valid()) await_sites();
  const bool has_new_stacks = trace_.read_on();
  if (sites_ && (sizes_.read_on(trace_.log()) || has_new_stacks)) sites_.reset();
  cache_.reset();
  overview_.reset();
  starts_.clear();
}

void Analysis::prepare_sites() const {
  if (sites_ || coming_sites_.valid()) return;
  coming_sites_ = std::async(std::launch::async, [this] {
    sizes_.read_on(trace_.log());
    return Sites(trace_, sizes_, options_.wrappers, options_.kept_sites);
  });
}

Sites& Analysis::await_sites() const {
  prepare_sites();
  return sites_ ? *sites_ : sites_.emplace(coming_sites_.get());
}

void Analysis::share_wrappers(Analysis& other) {
  other.prepare_sites();
  std::set<std::string> functions = sites().found_wrappers();
  functions.insert(other.sites().found_wrappers().begin(), other.sites().found_wrappers().end());
  await_sites().add_wrappers(functions);
  other.await_sites().add_wrappers(functions);
}

const Allocator& Analysis::allocator_of(ProcessId process) const {
  return allocator_named(trace_.process(process).allocator);
}

void Analysis::replay(const std::vector<Observer*>& observers) {
  Replay replay(trace_);
  replay.show_progress(options_.show_progress);
  OverviewObserver overview(trace_);
  std::optional<CacheWriter> writer;
  if (!overview_) replay.add(overview);
  if (!overview_ && trace_.event_count() >= options_.checkpoint_spacing) {
    replay.add_occasional(writer.emplace(trace_, options_.checkpoint_spacing, options_.use_cache),
                          1 + options_.checkpoint_spacing / 1000);
  }
  for (Observer* observer : observers) replay.add(*observer);
  replay.run();
  if (!overview_) overview_ = overview.result();
  if (writer) cache_ = writer->commit(overview.result());
}

const Overview& Analysis::overview() {
  if (!overview_) replay({});
  return overview_.value();
}

void Analysis::require_pid(std::optional<uint32_t> pid) const {
  if (trace_.processes().empty()) trace_.require_allocations();
  if (trace_.processes().empty()) throw Unsupported("the trace holds no process");
  if (!pid) return;
  std::set<std::string> pids;
  for (const logformat::Process& process : trace_.processes()) {
    if (process.pid == *pid) return;
    pids.insert(std::to_string(process.pid));
  }
  throw Error(fmt::format("the trace has no process {}; it has {}", *pid, list_some(pids)));
}

ProcessId Analysis::largest_process(std::optional<uint32_t> pid) { return largest_where(pid, std::nullopt); }

ProcessId Analysis::largest_where(std::optional<uint32_t> pid, std::optional<uint64_t> running_at) {
  require_pid(pid);
  if (trace_.processes().size() == 1) return ProcessId{};
  const auto is_running = [&](const ProcessOverview& process) {
    return !running_at || (*running_at >= process.start.position && *running_at <= process.exit.position);
  };
  const auto size_of = [](const ProcessOverview& process) {
    return process.events == 0 ? 0 : 1 + std::max(process.peak_rss_anon, process.largest_heap);
  };
  std::optional<ProcessId> best;
  uint64_t best_size = 0;
  for (const ProcessOverview& process : overview().processes) {
    const ProcessId id = process.start.process;
    if (pid && trace_.process(id).pid != *pid) continue;
    if (!is_running(process)) continue;
    const uint64_t size = size_of(process);
    if (!best || size > best_size) std::tie(best, best_size) = std::pair(id, size);
  }
  // A forked child has all of its parent's heap, so a few more pages do not make it the one to look at.
  while (best && !pid && trace_.process(*best).origin == logformat::Process::Origin::fork) {
    const ProcessOverview& parent = overview().processes[index_of(trace_.process(*best).parent)];
    const bool is_busier = parent.events > overview().processes[index_of(*best)].events;
    if (!is_busier || !is_running(parent) || size_of(parent) < best_size - best_size / 10) break;
    best = parent.start.process;
  }
  if (best) return *best;
  if (!pid) return largest_where(pid, std::nullopt);
  throw Error(fmt::format("process {} was not running at that moment", *pid));
}

const logformat::Mark& Analysis::find_mark(const std::string& name, std::optional<uint32_t> pid) const {
  std::map<std::string, uint64_t> seen;
  const logformat::Mark *last = nullptr, *numbered = nullptr, *elsewhere = nullptr;
  for (const logformat::Mark& mark : trace_.marks()) {
    if (mark.event_index >= trace_.event_count()) continue;
    const bool is_numbered = name == fmt::format("{}#{}", mark.name, ++seen[mark.name]);
    if (is_numbered) numbered = &mark;
    if (mark.name == name) (!pid || trace_.process(mark.process).pid == *pid ? last : elsewhere) = &mark;
  }
  for (const logformat::Mark* found : {last, elsewhere, numbered}) {
    if (found != nullptr) return *found;
  }
  std::set<std::string> names;
  for (const auto& entry : seen) names.insert(entry.first);
  throw Unsupported(fmt::format("the trace has no mark '{}'; its marks: {}", name, list_some(names)));
}

Event Analysis::event_at(uint64_t index) const {
  const logformat::ChunkInfo& chunk = trace_.log().chunk_with(logformat::kEventChunk, index);
  const auto decoder = trace_.log().decode_events(chunk);
  Event event;
  for (uint64_t at = chunk.first; at <= index; ++at) decoder->read({&event, 1});
  return event;
}

// For an event or a time; past the end it gives the end.
Moment Analysis::place_of(const MomentSpec& spec) const {
  if (spec.kind == MomentSpec::Kind::event) {
    if (spec.number >= trace_.event_count()) return {.position = trace_.event_count(), .time = trace_.duration()};
    return {.position = spec.number + 1, .time = event_at(spec.number).time};
  }
  for (const logformat::ChunkInfo& chunk : trace_.log().chunks(logformat::kEventChunk)) {
    if (chunk.header.end_time <= spec.number) continue;
    const auto decoder = trace_.log().decode_events(chunk);
    Event event;
    for (uint64_t index = chunk.first; decoder->read({&event, 1}) == 1; ++index) {
      if (event.time > spec.number) return {.position = index, .time = spec.number};
    }
  }
  return {.position = trace_.event_count(), .time = spec.number};
}

Moment Analysis::resolve(const MomentSpec& spec, std::optional<uint32_t> pid) {
  using Kind = MomentSpec::Kind;
  require_pid(pid);
  if (spec.kind == Kind::mark) {
    const logformat::Mark& mark = find_mark(spec.mark, pid);
    const uint64_t position = mark.event_index + 1;
    const bool is_own = !pid || trace_.process(mark.process).pid == *pid;
    return {is_own ? mark.process : largest_where(pid, position), position, mark.time};
  }
  if (spec.kind == Kind::event && spec.number >= trace_.event_count()) {
    throw Error(
        fmt::format("there is no event {}: the trace has {}, counted from 0", spec.number, trace_.event_count()));
  }
  if (spec.kind == Kind::time && spec.number > trace_.duration()) {
    throw Error(fmt::format("{} is past the end of the recording, which lasts {}", format_duration(spec.number),
                            format_duration(trace_.duration())));
  }
  if (spec.kind == Kind::event || spec.kind == Kind::time) {
    Moment moment = place_of(spec);
    moment.process = largest_where(pid, moment.position);
    return moment;
  }

  const ProcessId largest = largest_process(pid);
  if (spec.kind == Kind::worst) trace_.require_layout(largest);
  const ProcessOverview& process = overview().processes[index_of(largest)];
  if (spec.kind == Kind::sustained) {
    return moment_of_larger_service(*this, process.sustained, pid ? Whose::process : Whose::service)
        .value_or(process.sustained);
  }
  return spec.kind == Kind::peak ? process.peak : spec.kind == Kind::worst ? process.worst : process.exit;
}

Moment Analysis::nearest_layout(const Moment& moment) {
  trace_.require_layout(moment.process);
  if (!trace_.is_read(moment.process)) return moment;
  const auto distance = [&](const Moment& other) {
    return std::pair(std::max(other.time, moment.time) - std::min(other.time, moment.time),
                     std::max(other.position, moment.position) - std::min(other.position, moment.position));
  };
  std::optional<Moment> nearest;
  for (const ReadMoment& reading : overview().readings) {
    if (reading.moment.process != moment.process) continue;
    if (!nearest || distance(reading.moment) < distance(*nearest)) nearest = reading.moment;
  }
  if (!nearest) throw Unsupported("the heap's layout is unknown: the trace was cut before its first reading");
  return *nearest;
}

Moment Analysis::nearest_heap(Moment moment) {
  const ProcessOverview& process = overview().processes[index_of(moment.process)];
  if (moment.position < process.start.position) moment = process.start;
  if (moment.position > process.exit.position) moment = process.exit;
  return trace_.is_read(moment.process) ? nearest_layout(moment) : moment;
}

Moment Analysis::resolve_bound(const MomentSpec& spec, std::optional<uint32_t> pid) {
  using Kind = MomentSpec::Kind;
  if (spec.kind == Kind::exit) return {.position = trace_.event_count(), .time = trace_.duration()};
  if (spec.kind == Kind::event || spec.kind == Kind::time) return place_of(spec);
  if (spec.kind == Kind::peak && !pid) return overview().peak;
  if (spec.kind != Kind::mark) return resolve(spec, pid);
  const logformat::Mark& mark = find_mark(spec.mark, pid);
  return {mark.process, mark.event_index + 1, mark.time};
}

Moment Analysis::halfway_to(const Moment& moment) {
  const uint64_t start = overview().processes[index_of(moment.process)].start.position;
  const uint64_t event = minus_or_zero(std::min(start, moment.position) / 2 + moment.position / 2, 1);
  const Moment place = place_of({.kind = MomentSpec::Kind::event, .number = event});
  return nearest_layout({moment.process, std::min(place.position, moment.position), place.time});
}

std::string Analysis::name_of(const Moment& moment) {
  // A mark's sample is the event before it.
  const auto& marks = trace_.marks();
  for (auto mark = marks.begin(); mark != marks.end(); ++mark) {
    if (mark->process != moment.process || moment.position - mark->event_index > 1) continue;
    const auto same_name = [&](const logformat::Mark& other) { return other.name == mark->name; };
    if (std::none_of(mark + 1, marks.end(), same_name)) return "mark:" + mark->name;
    return fmt::format("mark:{}#{}", mark->name, std::count_if(marks.begin(), mark + 1, same_name));
  }
  if (moment.position == 0) return "0s";
  // Finding an event takes the decoding of its chunk.
  const bool may_be_exit =
      !overview_ || overview_->processes[index_of(moment.process)].exit.position == moment.position;
  const Event last = may_be_exit ? event_at(moment.position - 1) : Event();
  const bool is_exit = last.kind == EventKind::process_end && trace_.process_of(last.thread) == moment.process;
  if (is_exit) return trace_.closes_recording(moment.position - 1) ? "end" : "exit";
  return !trace_.end() && moment.position == trace_.event_count() ? "end"
                                                                  : fmt::format("event:{}", moment.position - 1);
}

void Analysis::keep_starts(const std::vector<ProcessId>& processes) {
  std::vector<Moment> moments;
  for (const ProcessId id : processes) {
    const ProcessOverview& process = overview().processes[index_of(id)];
    const bool is_forked = trace_.process(id).origin == logformat::Process::Origin::fork;
    if (is_forked && process.start.position < process.exit.position) moments.push_back(process.start);
  }
  for (const ReplayedProcess& state : states_at(moments)) starts_.emplace(state.id(), state);
}

std::unique_ptr<Replay> Analysis::start_near(const Moment& moment) {
  if (const Checkpoint* checkpoint = cache_ ? cache_->last_before(moment.process, moment.position) : nullptr) {
    if (const auto saved = cache_->load(*checkpoint)) return std::make_unique<Replay>(*saved, checkpoint->position);
    cache_.reset();
  }
  if (const auto kept = starts_.find(moment.process); kept != starts_.end()) {
    const uint64_t start = overview().processes[index_of(moment.process)].start.position;
    if (start <= moment.position) return std::make_unique<Replay>(kept->second, start);
  }
  // Only a forked process depends on events before its own.
  if (overview_ && trace_.process(moment.process).origin != logformat::Process::Origin::fork) {
    const ProcessOverview& process = overview_->processes[index_of(moment.process)];
    if (process.events != 0 && process.start.position <= moment.position) {
      return std::make_unique<Replay>(ReplayedProcess(trace_, moment.process), process.start.position - 1);
    }
  }
  return std::make_unique<Replay>(trace_, moment.process);
}

std::unique_ptr<Replay> Analysis::seek(const Moment& moment) {
  auto replay = start_near(moment);
  replay->show_progress(options_.show_progress);
  replay->run_to(moment.position);
  return replay;
}

// Nothing unless the moment has a checkpoint behind position `after`. A state from there shares no blocks with others.
std::future<std::unique_ptr<Replay>> Analysis::seek_ahead(const Moment& moment, uint64_t after) {
  // A larger heap is not held twice.
  constexpr uint64_t kLargestHeap = 128 * kMiB;
  const Checkpoint* checkpoint = cache_ ? cache_->last_before(moment.process, moment.position) : nullptr;
  if (checkpoint == nullptr || checkpoint->position <= after) return {};
  const ProcessOverview& process = overview().processes[index_of(moment.process)];
  if (process.largest_heap + process.most_object_bytes > kLargestHeap) return {};
  return std::async(std::launch::async, [cache = cache_, checkpoint, moment] {
    std::unique_ptr<Replay> replay;
    if (const auto saved = cache->load(*checkpoint)) replay = std::make_unique<Replay>(*saved, checkpoint->position);
    if (replay) replay->run_to(moment.position);
    return replay;
  });
}

void Analysis::visit_processes(const std::vector<Moment>& moments,
                               FunctionRef<void(size_t, const ReplayedProcess&)> visit) {
  std::set<std::tuple<ProcessId, uint64_t, size_t>> ordered;
  for (size_t index = 0; index < moments.size(); ++index) {
    ordered.emplace(moments[index].process, moments[index].position, index);
  }
  std::unique_ptr<Replay> replay;
  std::optional<ProcessId> replayed;
  std::future<std::unique_ptr<Replay>> coming;
  for (auto entry = ordered.begin(); entry != ordered.end();) {
    const auto [process, position, index] = *entry++;
    std::unique_ptr<Replay> prepared = coming.valid() ? coming.get() : nullptr;
    const bool has_next = entry != ordered.end() && std::get<ProcessId>(*entry) == process;
    if (has_next) coming = seek_ahead(moments[std::get<2>(*entry)], position);
    const Checkpoint* checkpoint = cache_ ? cache_->last_before(process, position) : nullptr;
    if (process != replayed || (checkpoint != nullptr && checkpoint->position > replay->position())) {
      replay.reset();
      replay = prepared ? std::move(prepared) : seek(moments[index]);
      replayed = process;
    }
    replay->run_to(position);
    const ReplayedProcess* state = replay->process(process);
    if (state != nullptr) visit(index, *state);
    if (state == nullptr) visit(index, ReplayedProcess(trace_, process));
  }
}

std::vector<ReplayedProcess> Analysis::states_at(const std::vector<Moment>& moments) {
  // A few processes are reached sooner one by one, from their checkpoints and without the events of the others.
  constexpr size_t kFew = 2;
  std::vector<std::optional<ReplayedProcess>> found(moments.size());
  if (moments.size() <= kFew || trace_.quality().inspected) {
    visit_processes(moments, [&](size_t index, const ReplayedProcess& state) { found[index].emplace(state); });
  } else {
    std::multimap<uint64_t, size_t> by_position;
    for (size_t index = 0; index < moments.size(); ++index) by_position.emplace(moments[index].position, index);
    Replay replay(trace_);
    replay.show_progress(options_.show_progress);
    for (const auto& [position, index] : by_position) {
      // A process is dropped with its last event, which changes nothing else.
      const uint64_t end = overview().processes[index_of(moments[index].process)].exit.position;
      replay.run_to(std::min(position, minus_or_zero(end, 1)));
      if (const ReplayedProcess* state = replay.process(moments[index].process)) found[index].emplace(*state);
    }
  }
  std::vector<ReplayedProcess> states;
  states.reserve(moments.size());
  for (size_t index = 0; index < moments.size(); ++index) {
    states.push_back(found[index].value_or(ReplayedProcess(trace_, moments[index].process)));
  }
  return states;
}

void Analysis::visit(const std::vector<Moment>& moments, FunctionRef<void(size_t, const HeapLayout&)> visit) {
  visit_processes(moments, [&](size_t index, const ReplayedProcess& state) { visit(index, state.layout()); });
}

HeapLayout Analysis::heap_at(const Moment& moment) {
  HeapLayout layout;
  visit({moment}, [&](size_t, const HeapLayout& found) { layout = found; });
  return layout;
}

}  // namespace mprofiler::analyzer
