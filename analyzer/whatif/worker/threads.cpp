#include "analyzer/whatif/worker/threads.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "analyzer/whatif/worker/allocator.h"
#include "analyzer/whatif/worker/oldest_symbols.h"

namespace mprofiler::analyzer::whatif {
namespace {

// A thread's memory is its stack, and above that the table that glibc would allocate.
constexpr size_t kStackSize = 1024 * 1024;
constexpr size_t kTableSize = kPage;

}  // namespace

Threads::Threads(Exchange& exchange, Body body, void* context)
    : exchange_(exchange),
      body_(body),
      context_(context),
      threads_(static_cast<Thread*>(map_uncounted((exchange.job.threads + 1) * sizeof(Thread)))) {
  if (threads_ == nullptr) end_replay(exchange_, Ending::no_tables);
  may_pin_ = sched_getaffinity(0, sizeof all_cpus_, &all_cpus_) == 0;
}

// The release here and the acquire in receive hand over all of the worker's state.
void Threads::send(Thread& thread, Signal signal) {
  if (thread.signal.exchange(signal, std::memory_order_release) != Signal::asleep) return;
  syscall(SYS_futex, &thread.signal, FUTEX_WAKE_PRIVATE, 1);
}

Threads::Signal Threads::receive(Thread& thread) {
  Signal expected = Signal::none;
  thread.signal.compare_exchange_strong(expected, Signal::asleep, std::memory_order_relaxed);
  while (thread.signal.load(std::memory_order_relaxed) == Signal::asleep) {
    syscall(SYS_futex, &thread.signal, FUTEX_WAIT_PRIVATE, Signal::asleep, nullptr);
  }
  return thread.signal.exchange(Signal::none, std::memory_order_acquire);
}

void Threads::start(Thread& thread) {
  thread.memory = static_cast<char*>(map_uncounted(kStackSize + kTableSize));
  if (thread.memory == nullptr) end_replay(exchange_, Ending::no_thread);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, thread.memory, kStackSize);
  struct Start {
    Threads* threads;
    Thread* thread;
  };
  auto* start = reinterpret_cast<Start*>(thread.memory + kStackSize + kTableSize) - 1;
  *start = {this, &thread};
  const auto run = [](void* argument) -> void* {
    const Start start = *static_cast<Start*>(argument);
    receive(*start.thread);
    if (start.threads->home_cpu_ >= 0) sched_setaffinity(0, sizeof(cpu_set_t), &start.threads->all_cpus_);
    start.threads->body_(start.threads->context_);
    return nullptr;
  };
  const ThreadTableLoan loan(thread.memory + kStackSize, kTableSize - sizeof(Start));
  if (pthread_create(&thread.handle, &attributes, run, start) != 0) end_replay(exchange_, Ending::no_thread);
}

// Busy threads take turns every few calls, which is several times as fast on one CPU as between two. But a thread must
// make its first calls unpinned, since that is when an allocator counts the CPUs to choose a number of arenas.
void Threads::pin_if_busy(Thread& thread) {
  constexpr uint64_t kBusy = 256;
  if (++thread.turns != kBusy || !may_pin_) return;
  if (home_cpu_ < 0) home_cpu_ = sched_getcpu();
  cpu_set_t home{};
  CPU_SET(home_cpu_, &home);
  sched_setaffinity(0, sizeof home, &home);
}

bool Threads::pass_turn(uint32_t thread) {
  Thread& self = threads_[running_];
  pin_if_busy(self);
  Thread& next = threads_[thread];
  if (thread != kMainThread && next.memory == nullptr) start(next);
  running_ = thread;
  send(next, Signal::run);
  return receive(self) == Signal::run;
}

void Threads::end(uint32_t thread) {
  Thread& ending = threads_[thread];
  send(ending, Signal::end);
  const ThreadTableLoan loan(ending.memory + kStackSize, 0);
  pthread_join(ending.handle, nullptr);
  munmap(ending.memory, kStackSize + kTableSize);
  ending.memory = nullptr;
}

}  // namespace mprofiler::analyzer::whatif
