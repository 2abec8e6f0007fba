// The waits of one thread, without BPF. The kernel's counters tell how long it slept, and a look at its system call
// every few milliseconds tells on what.
//
// With switch records, a sleep that outlasts two periods between looks is measured by itself. Shorter ones are
// pooled, and the pool goes to the next short sleep that a look catches: the chance of that is in proportion to its
// length, so each resource gets its share on average. Without switch records, all sleep is pooled in that way.
#pragma once

#include "tracer/sources/perf/perf_ring.h"
#include "tracer/sources/waits/watcher.h"

namespace mprofiler::tracer {

// perf's records of when a thread left and got a CPU. They need no privilege up to kernel.perf_event_paranoid = 2.
// Empty if the kernel refuses.
std::optional<PerfRing> record_switches(pid_t tid);

class SampledThread {
 public:
  SampledThread(WaitContext& context, WatchedProcessPtr process, pid_t tid, const ThreadState& state, bool uses_perf);

  // False once the thread has ended.
  bool look(uint64_t period);
  // Logs the time so far. Unless it `is_last`, a small pool is kept for the next sighting.
  void settle(uint64_t time, bool is_last);

 private:
  struct Counters {
    uint64_t running = 0, runnable = 0, run_periods = 0;
  };
  struct Sighting {
    ResourceId resource{};
    StackId stack = StackId::none;
    bool is_blocked = false, is_io = false;
  };
  struct Sleep {
    uint64_t start = 0, logged_until = 0;
    std::optional<Sighting> sighting;
    bool is_partly_logged = false;
  };

  std::optional<Counters> read_counters() const;
  Counters log_counters(const Counters& counters);
  void log_transfers();
  std::optional<Sighting> sight(const ThreadState& state);
  uint64_t take_new_sleeps();
  void follow_switches();
  void end_sleep(uint64_t time);
  void log_sleep(uint64_t time, bool unfinished);
  void look_without_switches(const ThreadState& state, const Counters& change);
  uint64_t without_excess(uint64_t time);
  void pay_pool(const Sighting& sighting);
  void add_wait(const Sighting& sighting, WaitRow row);

  WaitContext& context_;
  WatchedProcessPtr process_;
  pid_t tid_;
  WaitThreadId id_;
  std::optional<PerfRing> switches_;
  Counters counters_;
  uint64_t period_ = 0, last_look_ = 0;
  bool was_active_ = true;  // since the last settling

  std::optional<Sleep> sleep_;
  std::optional<uint64_t> preempted_at_;
  // A sleep's switch records also span its wait for a CPU after the wake-up, which is taken off what is logged next.
  int64_t excess_ = 0;
  uint64_t pool_time_ = 0, pool_count_ = 0;
  uint64_t sleeps_ = 0;  // the kernel's count; kept only without switch records
  std::optional<Sighting> last_short_;

  uint32_t last_disk_ = 0;
  uint64_t read_bytes_ = 0, written_bytes_ = 0;
};

}  // namespace mprofiler::tracer
