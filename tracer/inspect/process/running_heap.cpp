#include "tracer/inspect/process/running_heap.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "tracer/inspect/process/standstill.h"
#include "tracer/inspect/references/thread_registers.h"
#include "tracer/os/clock.h"
#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {
namespace {

constexpr uint64_t kTimeBetweenChecks = 5'000'000;
constexpr unsigned kMostAttempts = 6;
// Long enough for the process to finish the call that it was in, and to serve what has queued up.
constexpr useconds_t kRestBetweenAttempts = 10'000;

bool is_cancelled(const RunningHeap::Options& options) { return options.is_cancelled && options.is_cancelled(); }

}  // namespace

RunningHeap::RunningHeap(pid_t pid) : pid_(pid), process_(pid) { find_readers(); }

void RunningHeap::list_threads(bool with_registers) {
  std::vector<InspectedThread> threads;
  for (const pid_t tid : thread_ids_of(pid_)) {
    if (const auto state = program_thread_state(pid_, tid)) {
      threads.push_back(
          {.tid = tid, .name = state->name, .thread_pointer = thread_pointer_from_outside(tid, process_)});
      if (!with_registers) continue;
      // The caller may be its tracer.
      if (const auto registers = Tracee(tid).registers()) {
        note_registers(threads.back(), *registers);
      } else if (const auto sleeper = SleepingThread::look_at(pid_, tid)) {
        note_registers(threads.back(), sleeper->call());
      }
    }
  }
  process_.set_threads(std::move(threads));
}

void RunningHeap::find_readers() {
  process_.refresh();
  process_.find_modules();
  list_threads();
  readers_.emplace(process_);
  code_.emplace(process_, *readers_);
  are_refusals_certain_ = false;
  process_.close_files();
  process_.require_image();
}

void RunningHeap::Taken::add_problem(std::string why) {
  if (finished) return finished->record.problems.push_back(std::move(why));
  unfinished.builder.add_problem(std::move(why));
}

RunningHeap::Taken RunningHeap::take(const Options& options) {
  const bool wants_blocks = options.wants_blocks_in_use || options.wants_references;
  Taken taken{.unfinished = readers_->read(process_, process_.written_bytes(), wants_blocks)};
  if (options.wants_references) {
    pointers_ = {};
    pointers_ = scan_pointers(process_, taken.finished.emplace(std::move(taken.unfinished).finish()),
                              readers_->own_variables());
  }
  if (options.while_still) options.while_still(process_);
  return taken;
}

HeapReferences RunningHeap::take_references(const HeapReading& reading, ModuleCatalogue& modules,
                                            WaitingThread waiting) {
  const absl::Cleanup closes_files = [this] { process_.close_files(); };
  return {process_, reading, std::exchange(pointers_, {}), modules, waiting};
}

RunningHeap::Taken RunningHeap::read_still(const Standstill& standstill, const Options& options, OnDoubt on_doubt) {
  const std::optional<pid_t> inside = standstill.thread_in_allocator();
  if (inside && on_doubt == OnDoubt::abandon && !standstill.is_stopped_by_others()) throw Abandoned();

  // The checks take a tenth of the time at most, however many threads there are.
  constexpr uint64_t kReadingPerCheck = 9;
  uint64_t next_check = monotonic_nanoseconds() + kTimeBetweenChecks;
  const absl::Cleanup ends_checks = [this] { process_.set_check(nullptr); };
  process_.set_check([&] {
    const uint64_t start = monotonic_nanoseconds();
    if (start < next_check) return;
    if (is_cancelled(options)) throw Abandoned();
    if (on_doubt == OnDoubt::abandon) {
      if (std::vector<pid_t> ran = standstill.threads_that_ran(); !ran.empty()) throw Abandoned{std::move(ran)};
    }
    const uint64_t end = monotonic_nanoseconds();
    next_check = end + std::max(kTimeBetweenChecks, kReadingPerCheck * (end - start));
  });

  process_.refresh();
  process_.set_threads(standstill.threads(process_));
  // It is ending, or in the middle of an exec.
  if (process_.threads().empty() && on_doubt == OnDoubt::abandon) throw Abandoned();
  if (!readers_->refusals().empty() && !are_refusals_certain_) {
    // Structures that changed while they were looked at may have seemed to be of an unknown version.
    HeapReaders again(process_);
    are_refusals_certain_ = true;
    if (again.all().size() > readers_->all().size()) {
      readers_ = std::move(again);
      code_.emplace(process_, *readers_);
      if (on_doubt == OnDoubt::abandon) throw Abandoned();
    }
  }
  Taken result = take(options);

  if (std::vector<pid_t> ran = standstill.threads_that_ran(); !ran.empty()) {
    if (on_doubt == OnDoubt::abandon) throw Abandoned{std::move(ran)};
    result.add_problem(fmt::format(
        "Thread {} ran while the heap was read, since stopping it would have cut a system call short.", ran.front()));
  }
  if (inside) {
    result.add_problem(fmt::format("Thread {} may have been in the middle of an allocator's call.", *inside));
  }
  process_.require_image();
  return result;
}

std::optional<HeapReading> RunningHeap::read_unchecked(const Options& options) try {
  uint64_t next_check = monotonic_nanoseconds() + kTimeBetweenChecks;
  const absl::Cleanup ends_checks = [this] { process_.set_check(nullptr); };
  process_.set_check([&] {
    if (monotonic_nanoseconds() < next_check) return;
    if (is_cancelled(options)) throw Abandoned();
    next_check = monotonic_nanoseconds() + kTimeBetweenChecks;
  });
  process_.refresh();
  list_threads(options.wants_references);
  Taken result = take(options);
  process_.require_image();
  return std::move(result).finish();
} catch (const Abandoned&) {
  return std::nullopt;
}

std::optional<HeapReading> RunningHeap::read_asleep(const Options& options, bool is_only_way) try {
  Standstill standstill(pid_, *code_, options.waiting_thread);
  std::optional<Taken> result;
  standstill.watch([&] {
    // Without its thread pointer, a thread's cache cannot be found. ptrace would tell it.
    const auto is_unknown = [](const InspectedThread& thread) { return thread.thread_pointer == 0; };
    if (!is_only_way && !readers_->all().empty()) {
      process_.refresh();
      if (std::ranges::any_of(standstill.threads(process_), is_unknown)) throw Abandoned();
    }
    result = read_still(standstill, options, OnDoubt::abandon);
  });
  return result ? std::optional(std::move(*result).finish()) : std::nullopt;
} catch (const Abandoned& abandoned) {
  restless_.insert(abandoned.threads_that_ran.begin(), abandoned.threads_that_ran.end());
  return std::nullopt;
}

std::optional<HeapReading> RunningHeap::read_stopped(const Options& options) {
  uint64_t pause = 0;
  unsigned spoilt = 0;
  std::vector<std::string> earlier_problems;
  for (unsigned attempt = 1; !is_cancelled(options); ++attempt) {
    const bool is_last = attempt >= kMostAttempts || pause > options.pause_budget / 2;
    // Sparing a sleeper is a bet that it sleeps on. It is not worth much of a pause.
    const bool may_bet = !is_last && (spoilt == 0 || (spoilt == 1 && pause < options.pause_budget / 10));
    const auto spares = [&](pid_t tid) { return may_bet && !options.wants_references && !restless_.contains(tid); };
    Standstill standstill(pid_, *code_, options.wants_references ? 0 : options.waiting_thread);
    std::optional<Taken> result;
    try {
      standstill.hold(spares,
                      [&] { result = read_still(standstill, options, is_last ? OnDoubt::flag : OnDoubt::abandon); });
    } catch (const Abandoned& abandoned) {
      process_.require_image();
      restless_.insert(abandoned.threads_that_ran.begin(), abandoned.threads_that_ran.end());
      spoilt += abandoned.threads_that_ran.empty() ? 0 : 1;
    }
    pause += standstill.pause();
    if (result) {
      HeapReading reading = std::move(*result).finish();
      reading.record.pause = pause;
      // What comes twice is real: damage, or pages that are swapped out.
      const std::vector<std::string>& problems = reading.record.problems;
      if (problems.empty() || problems == earlier_problems || is_last || standstill.is_stopped_by_others() ||
          pause + standstill.pause() > options.pause_budget) {
        return reading;
      }
      earlier_problems = problems;
    }
    usleep(kRestBetweenAttempts);
  }
  return std::nullopt;
}

std::optional<HeapReading> RunningHeap::read(const Options& options) {
  const absl::Cleanup closes_files = [this] { process_.close_files(); };
  if (!std::exchange(are_readers_fresh_, false) && readers_->all().empty()) find_readers();
  restless_.clear();
  if (options.wants_references) {
    // It may have loaded libraries since.
    process_.refresh();
    process_.find_modules();
  }
  if (options.stopping == Stopping::unchecked) return read_unchecked(options);
  if (options.stopping == Stopping::never) return read_asleep(options, true);
  if (auto reading = options.wants_references ? std::nullopt : read_asleep(options, false)) {
    if (reading->record.problems.empty()) return reading;
    // Even a sleeping process changes while the kernel moves its pages.
    usleep(kRestBetweenAttempts);
    auto again = read_asleep(options, false);
    return again ? std::move(again) : std::move(reading);
  }
  try {
    return read_stopped(options);
  } catch (const Error&) {
    process_.require_image();
    // A debugger has it, or a seccomp filter forbids ptrace. It may still have a quiet moment.
    for (unsigned attempt = 0; attempt < kMostAttempts && !is_cancelled(options); ++attempt) {
      if (auto reading = read_asleep(options, true)) return reading;
      usleep(kRestBetweenAttempts);
    }
    throw;
  }
}

}  // namespace mprofiler::tracer
