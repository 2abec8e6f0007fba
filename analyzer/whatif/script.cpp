#include "analyzer/whatif/script.h"

#include <malloc.h>

#include <utility>

#include "analyzer/whatif/touches.h"

namespace mprofiler::analyzer::whatif {
namespace {

constexpr uint64_t kPointsByEvents = 200, kPointsBySamples = 300;
constexpr uint64_t kTimeStep = 1'000'000;

// Ancestors first.
std::vector<ProcessId> lineage_of(const Trace& trace, ProcessId process) {
  std::vector<ProcessId> lineage{process};
  while (trace.process(lineage.back()).origin == logformat::Process::Origin::fork) {
    lineage.push_back(trace.process(lineage.back()).parent);
  }
  std::ranges::reverse(lineage);
  return lineage;
}

class Compiler : public Observer {
 public:
  Compiler(Analysis& analysis, const Moment& moment, const std::vector<uint64_t>& pools_by_site)
      : trace_(analysis.trace()),
        sites_(analysis.sites()),
        pools_by_site_(pools_by_site),
        moment_(moment),
        overview_(analysis.overview().processes[index_of(moment.process)]),
        lineage_(lineage_of(trace_, moment.process)),
        generation_of_(trace_.processes().size(), kUnrelated),
        threads_(trace_.threads().size()) {
    for (size_t index = 0; index < lineage_.size(); ++index) generation_of_[index_of(lineage_[index])] = index;
  }

  Script compile() {
    // Observers of a single process do not see its ancestors.
    Replay replay(trace_, lineage_.size() == 1 ? std::optional(moment_.process) : std::nullopt);
    replay.add(*this);
    replay.show_progress(true);
    replay.run_to(std::max(moment_.position, overview_.start.position));
    if (const ReplayedProcess* replayed = replay.process(moment_.process); replayed != nullptr && !has_moment_) {
      add_point(*replayed, replay.position(), moment_.time, Op::moment);
    }
    replay.run_to(overview_.exit.position);
    if (script_.calls == 0 || !has_moment_) throw Unsupported("the process made no call to the allocator");
    drop_unconfirmed(script_.points);
    script_.file = writer_.finish();
    script_.duration = time_ - first_time_.value_or(time_);
    return std::move(script_);
  }

  void on_event(const Step& step) override {
    const size_t generation = generation_of_[index_of(step.process.id())];
    if (generation == kUnrelated || generation < generation_) return;
    const bool is_ancestor = generation + 1 < lineage_.size();
    if (is_ancestor && step.process.own_events() > trace_.process(lineage_[generation + 1]).fork_position) return;
    if (generation > generation_ || !first_time_) begin_process(generation, step.event);
    if (step.event.time >= time_ + kTimeStep) advance_to(step.event.time);
    add_event(step);
    if (!is_ancestor && is_point(step)) add_point(step.process, step.index + 1, step.event.time, Op::point);
  }

  void on_process_end(const ReplayedProcess& replayed, uint64_t position, uint64_t time) override {
    if (replayed.id() == moment_.process) add_point(replayed, position, time, has_moment_ ? Op::point : Op::moment);
  }

 private:
  static constexpr size_t kUnrelated = SIZE_MAX;

  struct Reallocation {
    Slot slot;
    bool is_sparse;
  };
  struct RecordedThread {
    std::optional<uint32_t> number;  // in the worker
    std::optional<Reallocation> reallocation;
    bool has_ended = false;
    std::optional<ScriptWriter::Place> end;
  };

  // Only one thread lives on after a fork. The trace does not say which, and it is usually the main one.
  void begin_process(size_t generation, const Event& event) {
    for (const ThreadId id : std::exchange(started_, {})) {
      if (!threads_[index_of(id)].end) end_thread(threads_[index_of(id)]);
    }
    threads_[index_of(event.thread)].number = kMainThread;
    generation_ = generation;
    if (!first_time_) first_time_ = time_ = event.time;
  }

  void add_event(const Step& step) {
    const Event& event = step.event;
    RecordedThread& thread = threads_[index_of(event.thread)];
    switch (event.kind) {
      case EventKind::allocate:
        enter(event.thread);
        allocate(step, thread);
        break;
      case EventKind::release:
        if (step.released.empty()) return;
        enter(event.thread);
        release(step.released.front(), event.call == Call::realloc, thread);
        break;
      case EventKind::trim:
        enter(event.thread);
        writer_.add(Op::trim, event.size);
        has_trimmed_ = true;
        break;
      case EventKind::mallopt:
        return add_mallopt(static_cast<int>(event.address), event.size);
      case EventKind::thread_end:
        thread.has_ended = true;
        break;
      case EventKind::residency:
        return add_sample(step.process, trace_.samples()[event.size]);
      default:
        return;
    }
    if (thread.has_ended && !thread.end) end_thread(thread);
  }

  void add_sample(const ReplayedProcess& replayed, const SampleInfo& info) {
    sample_is_periodic_ = info.reason == logformat::Residency::Reason::periodic;
    if (replayed.at_sample()) touches_.on_sample(*replayed.layout().sample, info);
  }

  void switch_to(uint32_t number) {
    if (std::exchange(running_, number) != number) writer_.add(Op::switch_thread, number);
  }

  void enter(ThreadId id) {
    RecordedThread& thread = threads_[index_of(id)];
    if (!thread.number) {
      thread.number = ++script_.threads;
      started_.push_back(id);
    }
    // The C library makes a few calls after a thread's end, which moves that end.
    if (const auto end = std::exchange(thread.end, std::nullopt)) writer_.replace(*end, Op::skip);
    switch_to(*thread.number);
  }

  void end_thread(RecordedThread& thread) {
    if (!thread.number || *thread.number == kMainThread) return;
    if (running_ == *thread.number) switch_to(kMainThread);
    thread.end = writer_.add(Op::end_thread, *thread.number);
  }

  Slot new_slot() {
    if (free_slots_.empty()) return static_cast<Slot>(script_.slots++);
    const Slot slot = free_slots_.back();
    free_slots_.pop_back();
    return slot;
  }

  void free_slot(Slot slot) {
    writer_.add(Op::free, slot);
    free_slots_.push_back(slot);
    ++script_.calls;
  }

  // A realloc is performed at its second event. Its slot is safe meanwhile, even if its address is used again.
  void release(const Block& block, bool is_realloc, RecordedThread& thread) {
    const auto entry = slots_.find(block.address);
    if (entry == slots_.end()) return;
    const Reallocation old{entry->second, Touches::follows(block.size()) && touches_.release(block.address)};
    slots_.erase(entry);
    if (!is_realloc) return free_slot(old.slot);
    if (const auto unfinished = std::exchange(thread.reallocation, old)) free_slot(unfinished->slot);
  }

  void allocate(const Step& step, RecordedThread& thread) {
    const Event& event = step.event;
    for (const Block& displaced : step.released) release(displaced, false, thread);
    const auto old = event.call == Call::realloc ? std::exchange(thread.reallocation, std::nullopt) : std::nullopt;
    const Op op = old                          ? Op::realloc
                  : event.alignment_log2 != 0  ? Op::memalign
                  : event.call == Call::calloc ? Op::calloc
                                               : Op::malloc;
    const Slot slot = old ? old->slot : new_slot();
    slots_[event.address] = slot;
    const uint64_t pools = pools_by_site_[index_of(sites_.of(event.stack))];
    script_.used_pools |= pools;
    ++script_.calls;

    const Range block{event.address, event.address + event.size};
    const bool is_followed = Touches::follows(event.size);
    const bool is_sparse = is_followed && ((old && old->is_sparse) || stays_absent(step, block));
    const Op code = is_sparse ? op : written(op);
    const auto place = op == Op::memalign ? writer_.add(code, slot, event.size, pools, event.alignment_log2 % 64)
                                          : writer_.add(code, slot, event.size, pools);
    const Touches::LargeBlock large{block, slot, event.time, place, op, event.placement == Placement::mapped};
    if (is_sparse) touches_.add_sparse(large, step.process.pages().resident());
    if (is_followed && !is_sparse) touches_.add_written(large);
  }

  // Within its arenas glibc drops pages only when told to trim. So the next sample, which the heap model has looked
  // at, speaks even for a block that is gone by then.
  bool stays_absent(const Step& step, Range block) const {
    if (step.process.outgrows_peak(block)) return true;
    const bool in_arena =
        step.event.placement == Placement::main_arena || step.event.placement == Placement::thread_arena;
    return in_arena && !has_trimmed_ && step.process.pages().resident().run_at(block.start).end < block.end;
  }

  void add_mallopt(int parameter, uint64_t value) {
    constexpr int kReplayed[] = {M_MXFAST,   M_TRIM_THRESHOLD, M_TOP_PAD,    M_MMAP_THRESHOLD,
                                 M_MMAP_MAX, M_PERTURB,        M_ARENA_TEST, M_ARENA_MAX};
    if (std::ranges::count(kReplayed, parameter) == 0) return;
    writer_.add(Op::mallopt, parameter, value);
    script_.mallopt_parameters.insert(parameter);
  }

  void advance_to(uint64_t time) {
    time_ = std::max(time_, time);
    writer_.add(Op::time, time_ - first_time_.value_or(time_));
  }

  bool is_point(const Step& step) {
    if (events_to_point_-- == 0) {
      events_to_point_ = overview_.events / kPointsByEvents;
      return true;
    }
    const uint64_t position = step.index + 1;
    if (position == overview_.peak.position || position == overview_.fullest.position) return true;
    return step.event.kind == EventKind::residency &&
           samples_seen_++ % (1 + trace_.samples_of(moment_.process).size() / kPointsBySamples) == 0;
  }

  void add_point(const ReplayedProcess& replayed, uint64_t position, uint64_t time, Op op) {
    advance_to(time);
    writer_.add(op);
    if (op == Op::moment) script_.moment = script_.points.size();
    has_moment_ |= op == Op::moment;
    script_.points.push_back(recorded_point(replayed, allocator_data_, position, time_));
    script_.points.back().sample_is_periodic = sample_is_periodic_;
  }

  const Trace& trace_;
  const Sites& sites_;
  const std::vector<uint64_t>& pools_by_site_;
  const Moment moment_;
  const ProcessOverview overview_;
  const Range allocator_data_ = allocator_data(trace_, moment_.process);
  const std::vector<ProcessId> lineage_;
  std::vector<size_t> generation_of_;  // by process: its index in lineage_
  size_t generation_ = 0;

  Script script_;
  ScriptWriter writer_;
  Touches touches_{writer_};
  absl::flat_hash_map<uint64_t, Slot> slots_;  // by address
  std::vector<Slot> free_slots_;
  std::vector<RecordedThread> threads_;
  std::vector<ThreadId> started_;  // in this generation, but for the main thread
  uint32_t running_ = kMainThread;
  std::optional<uint64_t> first_time_;
  uint64_t time_ = 0;
  uint64_t events_to_point_ = 0, samples_seen_ = 0;
  bool has_moment_ = false, has_trimmed_ = false, sample_is_periodic_ = true;
};

}  // namespace

Script compile_script(Analysis& analysis, const Moment& moment, const std::vector<uint64_t>& pools_by_site) {
  return Compiler(analysis, moment, pools_by_site).compile();
}

Script idle_script() {
  ScriptWriter writer;
  writer.add(Op::moment);
  return {.file = writer.finish(), .points = {RecordedPoint{}}};
}

}  // namespace mprofiler::analyzer::whatif
