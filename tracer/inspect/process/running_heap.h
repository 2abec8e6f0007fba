#pragma once

#include <set>

#include "tracer/inspect/process/allocator_code.h"
#include "tracer/inspect/references/heap_references.h"

namespace mprofiler::tracer {

class Standstill;

// Reads the heap of one program image of a running process, as often as it is asked to.
//
// The caller has the signals of job control blocked, as InheritedState does, so that Ctrl-Z cannot prolong a pause.
class RunningHeap {
 public:
  enum class Stopping {
    if_needed,  // a process whose threads all sleep throughout is not touched
    never,      // no ptrace, so there is a reading only of such a process
    unchecked,  // no ptrace, and the caller judges whether the process did anything meanwhile
  };
  struct Options {
    Stopping stopping = Stopping::if_needed;
    // A thread that waits for the caller, outside the allocator. It is not watched.
    pid_t waiting_thread = 0;
    bool wants_blocks_in_use = true;
    // Also looks for pointers. Threads are then stopped even if they sleep, since only that shows their registers.
    bool wants_references = false;
    // A reading with problems is tried again only while the pauses would add up to less than this.
    uint64_t pause_budget = 1'000'000'000;
    // Called in each attempt while the process stands still, perhaps on another thread. The last call belongs to the
    // reading. It must not wait for a terminal or a disk.
    std::function<void(const InspectedProcess&)> while_still;
    // Asked every few milliseconds, likewise.
    std::function<bool()> is_cancelled;
  };

  // Finds the allocators, without stopping the process. Throws Error, which completes "cannot inspect PROCESS: ".
  explicit RunningHeap(pid_t pid);

  // If none was found, read() looks again.
  const HeapReaders& readers() const { return *readers_; }

  // Empty if it was cancelled, or if the process ran and was not to be stopped. Throws Error, as above.
  std::optional<HeapReading> read(const Options& options);
  // Those of `reading`, which is the last, and was taken with `wants_references`.
  HeapReferences take_references(const HeapReading& reading, ModuleCatalogue& modules, WaitingThread waiting = {});

 private:
  // What was read while the process stood still. Sorting it waits until it runs again, unless pointers are wanted.
  struct Taken {
    HeapReaders::Unfinished unfinished;
    std::optional<HeapReading> finished;

    void add_problem(std::string why);
    HeapReading finish() && { return finished ? std::move(*finished) : std::move(unfinished).finish(); }
  };
  // Thrown to give an attempt up.
  struct Abandoned {
    std::vector<pid_t> threads_that_ran;
  };
  // What to do if a thread is inside the allocator, or runs.
  enum class OnDoubt { abandon, flag };

  void list_threads(bool with_registers = false);
  void find_readers();
  Taken take(const Options& options);
  Taken read_still(const Standstill& standstill, const Options& options, OnDoubt on_doubt);
  std::optional<HeapReading> read_unchecked(const Options& options);
  std::optional<HeapReading> read_asleep(const Options& options, bool is_only_way);
  std::optional<HeapReading> read_stopped(const Options& options);

  pid_t pid_;
  RunningProcess process_;
  std::optional<HeapReaders> readers_;
  std::optional<AllocatorCode> code_;
  PointerScan pointers_;      // of the last attempt
  std::set<pid_t> restless_;  // threads that have spoilt an attempt at this reading
  bool are_readers_fresh_ = true;
  bool are_refusals_certain_ = false;
};

}  // namespace mprofiler::tracer
