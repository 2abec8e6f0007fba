// Follows each thread through running, runnable and asleep, by the events of the BPF programs.
#include <absl/container/node_hash_map.h>

#include "tracer/os/process_tree.h"
#include "tracer/sources/waits/bpf_programs.h"
#include "tracer/sources/waits/wakers.h"

namespace mprofiler::tracer {
namespace {

constexpr uint64_t kDrainPeriod = 10 * kMillisecond;

class BpfWatcher : public Watcher {
 public:
  BpfWatcher(WaitContext& context, bool discovers)
      : context_(context),
        programs_(discovers, context.wait_log.recording().settings().saves,
                  std::bind_front(&BpfWatcher::handle, this)) {
    context.wait_log.set_method("bpf", true);
  }

  void watch(const std::vector<WatchedProcessPtr>& processes) override {
    // The programs have added the children that they saw being born.
    std::vector<WatchedProcessPtr> unknown = processes;
    std::erase_if(unknown, [this](const WatchedProcessPtr& process) { return born_.erase(process->record.id) > 0; });
    for (const WatchedProcessPtr& process : unknown) {
      programs_.record(process->pid(), process->is_in_tree() ? WAIT_SCOPE_TREE : WAIT_SCOPE_PROCESS);
    }
    if (!unknown.empty()) programs_.drain();
    for (const WatchedProcessPtr& process : unknown) take_present_state(process);
  }

  uint64_t poll() override {
    const uint64_t events = programs_.drain();
    stack_throttle_.run_if_due([this] { read_stacks(); });
    constexpr uint64_t kEventsWhenBusy = 20'000;
    return events > kEventsWhenBusy ? 0 : kDrainPeriod;
  }

  uint64_t settle(bool /*is_last*/) override {
    const uint64_t start = context_.now();
    programs_.drain();
    const uint64_t time = std::max(start, latest_event_);
    for (auto& [tid, track] : tracks_) {
      read_stack_once(track);
      log_until(track, time, true);
    }
    if (programs_.lost_events() > 0) {
      context_.wait_log.note_missing("mprofiler fell behind and lost scheduler events, so some times are wrong.",
                                     false);
    }
    return time;
  }

 private:
  enum class State { unknown, running, runnable, asleep };
  // Where a thread sleeps, as far as its registers and the resource tell.
  using Site = std::tuple<uint64_t, uint64_t, ResourceId>;

  struct Track {
    WatchedProcessPtr process;
    pid_t tid = 0;
    std::string name;
    State state = State::unknown;
    uint64_t since = 0;  // the time before it is logged
    uint32_t last_disk = 0;
    // A waker on another CPU can be reported before the thread has left its own.
    std::optional<wait_wake_event> early_wake;

    WaitReason reason;
    WaitRow row;
    uint64_t stack_time = 0;  // when the stack was read from memory; 0 if the programs copied it
    bool has_looked = false;
    absl::flat_hash_map<Site, StackId> stacks;  // the latest of each

    Site site() const { return {reason.call.instruction, reason.call.stack_pointer, row.resource}; }
    Site any_resource() const { return {reason.call.instruction, reason.call.stack_pointer, ResourceId::none}; }
  };

  Track& track_of(const WatchedProcessPtr& process, pid_t tid, std::string_view name) {
    Track& track = tracks_[tid];
    if (track.process != process) track = {.process = process, .tid = tid};
    if (track.name != name || track.row.thread == WaitThreadId::none) {
      track.name = name;
      track.row.thread = context_.processes.thread_of(*process, tid, name);
    }
    return track;
  }

  void take_present_state(const WatchedProcessPtr& process) {
    if (process->awaits_exec) return;
    std::vector<std::pair<pid_t, ThreadState>> threads;
    for (const pid_t tid : thread_ids_of(process->pid())) {
      const auto state = read_thread_state(process->pid(), tid);
      if (!state || state->has_ended()) continue;
      threads.emplace_back(tid, *state);
      track_of(process, tid, state->name);
    }
    if (threads.empty()) {
      process->has_ended = true;
      programs_.forget(process->pid());
    }
    for (const auto& [tid, state] : threads) {
      Track& track = tracks_[tid];
      if (track.state != State::unknown) continue;
      track.state = State::running;
      track.since = context_.now();
      if (const auto reason = context_.resources.reasons().reason_of(process->pid(), tid, state))
        fall_asleep(track, *reason);
    }
  }

  void fall_asleep(Track& track, const WaitReason& reason) {
    track.state = State::asleep;
    track.reason = reason;
    track.row = {
        .thread = track.row.thread,
        .resource = context_.resources.of_reason(track.process, track.tid, reason, track.since, track.last_disk),
        .count = 1};
    track.stack_time = 0;
    track.has_looked = false;
  }

  void read_stack_once(Track& track) {
    if (track.state != State::asleep || track.row.stack != StackId::none) return;
    if (std::exchange(track.has_looked, true) || !track.reason.has_call) return;
    track.row.stack = context_.processes.read_stack(*track.process, track.reason.call);
    track.stack_time = context_.now();
  }

  void read_stacks() {
    const uint64_t now = context_.now();
    for (auto& [tid, track] : tracks_) {
      if (track.since + kMillisecond < now) read_stack_once(track);
    }
  }

  // A wait without a stack of its own takes the thread's latest from the same site.
  StackId stack_of_wait(Track& track, uint64_t end, bool unfinished) {
    constexpr size_t kMostSites = 1024;
    const bool was_read_in_time = unfinished || track.stack_time <= end;
    if (track.row.stack != StackId::none && was_read_in_time) {
      if (track.stacks.size() > kMostSites) track.stacks.clear();
      if (!unfinished) track.stacks[track.site()] = track.stacks[track.any_resource()] = track.row.stack;
      return track.row.stack;
    }
    auto known = track.stacks.find(track.site());
    if (known == track.stacks.end()) known = track.stacks.find(track.any_resource());
    return known != track.stacks.end() ? known->second : StackId::none;
  }

  void log_until(Track& track, uint64_t time, bool unfinished) {
    const uint64_t passed = time > track.since ? time - track.since : 0;
    track.since += passed;
    if (track.state == State::unknown) return;
    logformat::ThreadTimes& times = context_.wait_log.times_of(track.row.thread);
    if (track.state != State::asleep) {
      (track.state == State::running ? times.running : times.runnable) += passed;
      return;
    }
    WaitRow row = track.row;
    row.stack = stack_of_wait(track, time, unfinished);
    row.time = passed;
    row.unfinished = unfinished;
    context_.wait_log.add_wait(row, track.reason.is_blocked, track.reason.is_io);
    track.row.began_earlier = true;
    track.row.count = 0;
    if (!unfinished && track.reason.type != WAIT_CALL_EPOLL) context_.resources.forget_watch_list(row.resource);
  }

  void enter(Track& track, State state, uint64_t time) {
    log_until(track, time, false);
    track.state = state;
  }

  void on_sleep(Track& track, const wait_sleep_event& event, uint64_t time) {
    WaitReason reason{wait_call_type_of(event.call.number), event.call, event.file,
                      (event.head.value & WAIT_SLEEP_BLOCKED) != 0, (event.head.value & WAIT_SLEEP_IO) != 0};
    unmap_ipv4(reason.file);
    if (reason.type == WAIT_CALL_RESTART) {
      const auto seen = context_.resources.reasons().reason_of(track.process->pid(), track.tid, {.state = 'S'});
      if (seen && seen->call.stack_pointer == event.call.stack_pointer) reason = *seen;
    }
    log_until(track, time, false);
    fall_asleep(track, reason);
  }

  void on_stack(Track& track, const wait_stack_event& event) {
    const size_t size = event.head.value * size_t{WAIT_PAGE_BYTES};
    if (track.state != State::asleep || size == 0) return;
    const std::string_view pages(reinterpret_cast<const char*>(event.pages), size);
    const wait_call& call = track.reason.call;
    track.row.stack =
        context_.processes.stack_of(*track.process, call, pages.substr(call.stack_pointer % WAIT_PAGE_BYTES));
  }

  void on_wake(Track& track, const wait_wake_event& event, uint64_t time) {
    if (track.state != State::asleep) {
      track.early_wake = event;
      return;
    }
    explain_wake(context_, *track.process, track.reason, event, track.row);
    enter(track, State::runnable, time);
  }

  void on_run(Track& track, uint64_t time) {
    if (track.state == State::asleep && track.early_wake) on_wake(track, *track.early_wake, track.since);
    track.early_wake.reset();
    if (track.state == State::asleep) {
      context_.wait_log.note_missing("Some waits ended without a reported wake-up, and include time on the run queue.");
    }
    enter(track, State::running, time);
    ++context_.wait_log.times_of(track.row.thread).run_periods;
  }

  void on_transfer(Track& track, const wait_transfer_event& event) {
    track.last_disk = event.device;
    logformat::DiskTransfer transfer{track.row.thread, context_.resources.of_disk(event.device)};
    (event.head.value != 0 ? transfer.written : transfer.read) = event.bytes / kSectorBytes;
    if (event.bytes > 0) context_.wait_log.add_transfer(transfer);
  }

  // Both exec and the end of a process leave none of its threads.
  void end_threads(WatchedProcess& process, uint64_t time) {
    for (const auto& [tid, thread] : process.threads) {
      const auto found = tracks_.find(tid);
      if (found == tracks_.end() || found->second.process.get() != &process) continue;
      log_until(found->second, time, false);
      tracks_.erase(found);
    }
  }

  WatchedProcessPtr process_of(const wait_event& event) {
    const auto pid = static_cast<pid_t>(event.pid);
    WatchedProcessPtr process = context_.processes.find(pid);
    if (event.type != WAIT_EVENT_START || event.pid != event.tid) return process;
    // The shim or the first listing may have been quicker.
    if (process && !process->has_ended) return process;
    process = context_.processes.add(pid, WatchedProcess::Role::descendant, name_in_event(event.name));
    born_.insert(process->record.id);
    return process;
  }

  void handle(const wait_event& event) {
    if (event.type == WAIT_EVENT_UNIX) {
      return context_.resources.unix_sockets().remember(reinterpret_cast<const wait_unix_event&>(event));
    }
    const WatchedProcessPtr process = process_of(event);
    if (!process || (process->awaits_exec && event.type != WAIT_EVENT_EXEC)) return;
    const uint64_t time = context_.time_of(event.time);
    const auto tid = static_cast<pid_t>(event.tid);
    latest_event_ = std::max(latest_event_, time);
    if (event.type == WAIT_EVENT_TALK) {
      return follow_talk(context_, *process, reinterpret_cast<const wait_wake_event&>(event));
    }
    if (process->has_ended) return;
    if (event.type == WAIT_EVENT_EXEC) {
      end_threads(*process, time);
      context_.processes.note_exec(*process);
    }
    if (event.type == WAIT_EVENT_START && !tracks_.contains(tid)) process->threads.erase(tid);
    Track& track = track_of(process, tid, name_in_event(event.name));
    switch (event.type) {
      case WAIT_EVENT_RUN:
        return on_run(track, time);
      case WAIT_EVENT_EXEC:
        return enter(track, State::running, time);
      case WAIT_EVENT_START:
      case WAIT_EVENT_PREEMPT:
        return enter(track, State::runnable, time);
      case WAIT_EVENT_SLEEP:
        return on_sleep(track, reinterpret_cast<const wait_sleep_event&>(event), time);
      case WAIT_EVENT_STACK:
        return on_stack(track, reinterpret_cast<const wait_stack_event&>(event));
      case WAIT_EVENT_WAKE:
        return on_wake(track, reinterpret_cast<const wait_wake_event&>(event), time);
      case WAIT_EVENT_TRANSFER:
        return on_transfer(track, reinterpret_cast<const wait_transfer_event&>(event));
      default:
        log_until(track, time, false);
        tracks_.erase(tid);
        process->has_ended = event.value != 0;
        if (process->has_ended) end_threads(*process, time);
    }
  }

  WaitContext& context_;
  BpfPrograms programs_;
  absl::node_hash_map<pid_t, Track> tracks_;
  absl::flat_hash_set<WaitProcessId> born_;
  uint64_t latest_event_ = 0;
  Throttle stack_throttle_{0, 50};
};

}  // namespace

std::unique_ptr<Watcher> make_bpf_watcher(WaitContext& context, bool discovers) {
  return std::make_unique<BpfWatcher>(context, discovers);
}

}  // namespace mprofiler::tracer
