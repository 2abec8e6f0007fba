#include "tracer/inspect/process/standstill.h"

#include <absl/cleanup/cleanup.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <future>
#include <thread>

#include "tracer/inspect/references/thread_registers.h"
#include "tracer/os/clock.h"
#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {
namespace {

// A thread in an uninterruptible sleep, or in vfork, may not stop for a long time. It need not, as long as it sleeps.
constexpr uint64_t kWaitForSleeper = 2'000'000;
// One that can run needs a CPU to stop on, which a cgroup may deny it for the rest of a period, usually 100 ms.
constexpr uint64_t kWaitForRunner = 250'000'000;
// How long threads get to leave the allocator. One that does little else needs dozens of rounds, and on a busy machine
// each takes milliseconds.
constexpr uint64_t kTimeToLeave = 20'000'000, kLongestTimeToLeave = 200'000'000;
constexpr unsigned kLeastRoundsToLeave = 64;

}  // namespace

Standstill::Standstill(pid_t pid, AllocatorCode allocator_code, pid_t waiting_thread)
    : pid_(pid), waiting_thread_(waiting_thread), allocator_code_(std::move(allocator_code)) {}

// It is left as watched, but has a sleeper only if it sleeps.
Standstill::Thread& Standstill::add_thread(pid_t tid) {
  Thread& thread = threads_[tid];
  const auto state = program_thread_state(pid_, tid);
  if (!state) {
    thread.state = Thread::State::ignored;
    return thread;
  }
  thread.name = state->name;
  if (tid == waiting_thread_) thread.state = Thread::State::vouched_for;
  is_stopped_by_others_ |= state->state == 'T' || state->state == 't';
  thread.sleeper = SleepingThread::look_at(pid_, tid);
  if (thread.sleeper) {
    thread.place = thread.sleeper->call();
    thread.is_waiting = thread.place->number >= 0;
  }
  return thread;
}

bool Standstill::watch(const std::function<void()>& work) {
  for (const pid_t tid : thread_ids_of(pid_)) {
    const Thread& thread = add_thread(tid);
    if (thread.state == Thread::State::watched && !thread.sleeper) return false;
  }
  work();
  return true;
}

void Standstill::stop_thread(pid_t tid, Thread& thread) {
  const Tracee tracee(tid);
  if (!tracee.seize(Tracee::Follows::nothing)) {
    const int error = errno;
    thread.state = Thread::State::ignored;
    if (error == ESRCH || !is_alive(tid)) return;
    throw refusal(tid, error);
  }
  if (first_stop_ == 0) first_stop_ = monotonic_nanoseconds();
  tracee.interrupt();
  thread.state = Thread::State::stopping;
  thread.place.reset();
  const std::lock_guard lock(seized_mutex_);
  seized_.push_back(tid);
}

// False if it has yet to stop.
bool Standstill::collect(pid_t tid, Thread& thread) {
  if (thread.state != Thread::State::stopping) return true;
  const Tracee tracee(tid);
  const std::optional<Stop> stop = tracee.peek();
  if (!stop) return false;
  std::optional<Registers> registers = tracee.registers();
  if (!registers) {
    thread.state = Thread::State::ignored;
    return true;
  }
  // This comes first, since the program would see EINTR if the tracer died before it.
  if (registers->restart_if_interrupted(tid, thread.sleeper ? &thread.sleeper->call() : nullptr))
    tracee.set_registers(*registers);
  is_stopped_by_others_ |= stop->kind == Stop::Kind::job_control;
  thread.state = Thread::State::stopped;
  thread.signal = stop->signal;
  thread.place = {.number = registers->system_call(),
                  .arguments = registers->system_call_arguments(),
                  .stack_pointer = registers->stack_pointer(),
                  .instruction = registers->pc()};
  thread.registers = *registers;
  thread.is_waiting = registers->was_waiting();
  return true;
}

// Returns whether there were any.
bool Standstill::stop_new_threads(const std::function<bool(pid_t)>& spares) {
  using Harm = SleepingThread::Harm;
  const size_t known = threads_.size();
  std::deque<pid_t> stopping;
  for (const pid_t tid : thread_ids_of(pid_)) {
    if (threads_.contains(tid)) continue;
    Thread& thread = add_thread(tid);
    if (thread.state != Thread::State::watched) continue;
    const Harm harm = thread.sleeper ? thread.sleeper->harm_of_stop() : Harm::none;
    if (harm == Harm::short_count || (harm == Harm::restart && spares(tid))) continue;
    stop_thread(tid, thread);
    stopping.push_back(tid);
    while (!stopping.empty() && collect(stopping.front(), threads_[stopping.front()])) stopping.pop_front();
  }
  await_stops();
  return threads_.size() > known;
}

void Standstill::await_stops() {
  for (const uint64_t start = monotonic_nanoseconds();;) {
    const uint64_t waited = monotonic_nanoseconds() - start;
    bool is_awaited = false;
    for (auto& [tid, thread] : threads_) {
      if (collect(tid, thread) || thread.place) continue;
      if (waited > kWaitForSleeper) {
        const auto sleeper = SleepingThread::look_at(pid_, tid);
        // The end of the first thread is not reported while others live.
        if (!is_alive(tid)) thread.state = Thread::State::ignored;
        if (sleeper) thread.place = sleeper->call();
        thread.is_waiting = sleeper && sleeper->call().number >= 0;
      }
      is_awaited = true;
    }
    if (!is_awaited || waited > kWaitForRunner) return;
    usleep(waited > kWaitForSleeper ? 200 : 10);
  }
}

bool Standstill::is_in_allocator(const Thread& thread) const {
  if (thread.state == Thread::State::ignored || thread.state == Thread::State::vouched_for) return false;
  const Registers* registers = thread.state == Thread::State::stopped ? &thread.registers : nullptr;
  return !allocator_code_.is_empty() &&
         (!thread.place || allocator_code_.holds(*thread.place, thread.is_waiting, registers));
}

void Standstill::run_briefly(const std::vector<pid_t>& tids, unsigned round) {
  std::map<pid_t, std::optional<uint64_t>> without_cpu;
  for (const pid_t tid : tids) {
    Thread& thread = threads_[tid];
    without_cpu[tid] = turns_on_cpu(pid_, tid);
    Tracee(tid).run(std::exchange(thread.signal, 0));
    thread.state = Thread::State::stopping;
    thread.place.reset();
  }
  // A thread that is stopped again before it has had a CPU stands where it stood.
  for (const uint64_t deadline = monotonic_nanoseconds() + kTimeToLeave; !without_cpu.empty();) {
    usleep(10);
    std::vector<pid_t> due;
    for (const auto& [tid, turns] : without_cpu) {
      if (!turns || turns_on_cpu(pid_, tid) != turns || monotonic_nanoseconds() > deadline) due.push_back(tid);
    }
    // Some calls are long.
    if (!due.empty()) usleep(5 << round % 5);
    for (const pid_t tid : due) {
      without_cpu.erase(tid);
      // It may have gone on into a call that must not be cut short.
      const auto sleeper = SleepingThread::look_at(pid_, tid);
      if (sleeper && sleeper->harm_of_stop() == SleepingThread::Harm::short_count && !Tracee(tid).peek()) {
        threads_[tid] = {.name = threads_[tid].name, .sleeper = sleeper, .place = sleeper->call(), .is_waiting = true};
      } else {
        threads_[tid].sleeper = sleeper;
        Tracee(tid).interrupt();
      }
    }
  }
  await_stops();
}

// Locks would not tell, since caches and a program with one thread go without. Single steps would be surer, but they
// kill the process if the tracer dies.
void Standstill::leave_allocator() {
  for (unsigned round = 0;; ++round) {
    // Stopping thousands of threads can itself take that long, so there is always one round.
    if (round > 0 &&
        monotonic_nanoseconds() - first_stop_ > (round < kLeastRoundsToLeave ? kLongestTimeToLeave : kTimeToLeave))
      return;
    std::vector<pid_t> inside;
    for (auto& [tid, thread] : threads_) {
      collect(tid, thread);
      if (thread.state == Thread::State::stopped && is_in_allocator(thread)) inside.push_back(tid);
    }
    if (inside.empty() || is_stopped_by_others_) return;
    run_briefly(inside, round);
  }
}

void Standstill::release() {
  for (auto& [tid, thread] : threads_) {
    collect(tid, thread);
    if (thread.state == Thread::State::stopped) Tracee(tid).detach(thread.signal);
  }
  if (first_stop_ != 0) pause_ = monotonic_nanoseconds() - first_stop_;
}

// An exec waits until the threads that it has ended are reaped, and meanwhile holds a lock that seizing waits for.
void Standstill::reap_ended_threads() {
  const std::lock_guard lock(seized_mutex_);
  for (const pid_t tid : seized_) {
    const std::optional<Stop> stop = tid != pid_ ? Tracee(tid).peek() : std::nullopt;
    if (stop && stop->kind == Stop::Kind::ended) waitpid(tid, nullptr, WNOHANG | __WALL);
  }
}

void Standstill::hold(const std::function<bool(pid_t)>& spares, const std::function<void()>& work) {
  // A process that starts threads faster than they are stopped is caught by threads_that_ran.
  constexpr unsigned kMostListings = 100;
  pid_t tracer_id = 0;
  std::packaged_task<void()> task([&] {
    tracer_id = gettid();
    // The short sleeps of this thread would otherwise take 50 microseconds longer.
    prctl(PR_SET_TIMERSLACK, 1);
    const absl::Cleanup releases = [this] { release(); };
    for (unsigned listing = 0; listing < kMostListings && stop_new_threads(spares); ++listing) leave_allocator();
    work();
  });
  std::future<void> outcome = task.get_future();
  std::thread tracer(std::move(task));
  while (outcome.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) reap_ended_threads();
  tracer.join();
  // The kernel frees the last tracees a moment after it has let the join return.
  while (tgkill(getpid(), tracer_id, 0) == 0) usleep(10);
  outcome.get();
}

std::vector<InspectedThread> Standstill::threads(const Memory& memory) const {
  std::vector<InspectedThread> list;
  for (const auto& [tid, thread] : threads_) {
    if (thread.state == Thread::State::ignored) continue;
    const bool is_stopped = thread.state == Thread::State::stopped;
    const uint64_t pointer = is_stopped ? descriptor_of_thread(memory, thread.registers.thread_register())
                                        : thread_pointer_from_outside(tid, memory);
    list.push_back({.tid = tid, .name = thread.name, .thread_pointer = pointer});
    if (is_stopped) {
      note_registers(list.back(), thread.registers);
    } else if (thread.place) {
      note_registers(list.back(), *thread.place);
    }
  }
  // Ids wrap around, and the first thread comes first.
  std::stable_partition(list.begin(), list.end(), [this](const InspectedThread& thread) { return thread.tid == pid_; });
  return list;
}

std::optional<pid_t> Standstill::thread_in_allocator() const {
  const auto found = std::ranges::find_if(threads_, [this](const auto& item) { return is_in_allocator(item.second); });
  return found != threads_.end() ? std::optional(found->first) : std::nullopt;
}

std::vector<pid_t> Standstill::threads_that_ran() const {
  std::vector<pid_t> ran;
  for (const auto& [tid, thread] : threads_) {
    if (thread.state == Thread::State::watched && (!thread.sleeper || thread.sleeper->has_run_since()))
      ran.push_back(tid);
  }
  for (const pid_t tid : thread_ids_of(pid_)) {
    if (!threads_.contains(tid) && program_thread_state(pid_, tid)) ran.push_back(tid);
  }
  return ran;
}

}  // namespace mprofiler::tracer
