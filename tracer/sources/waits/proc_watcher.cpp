// Finds threads and children by listing /proc, and looks at each thread in turn.
#include <random>

#include "tracer/os/process_tree.h"
#include "tracer/sources/waits/sampled_thread.h"

namespace mprofiler::tracer {
namespace {

constexpr uint64_t kShortestPeriod = 4 * kMillisecond;

// It changes whenever a thread or process is made.
std::string newest_pid() {
  const std::string text = read_file("/proc/loadavg").value_or("");
  return text.substr(text.rfind(' ') + 1);
}

class ProcWatcher : public Watcher {
 public:
  ProcWatcher(WaitContext& context, bool uses_perf)
      : context_(context), own_switches_(uses_perf ? record_switches(0) : std::nullopt) {
    context.wait_log.set_method("proc", false);
    context.wait_log.note_missing("Wakers, and the file that ended an epoll or poll wait, are not known.");
    context.wait_log.note_missing(
        "The time of short waits is divided among resources by sampling, and short-lived threads may be missed.");
    context.wait_log.note_missing("A peer is found only if a thread was seen waiting for it.");
    context.wait_log.note_missing("Block I/O includes pages that were only dirtied, and its device is a guess.");
  }

  void watch(const std::vector<WatchedProcessPtr>& processes) override {
    for (const WatchedProcessPtr& process : processes) list_threads(process);
    add_listed_threads();
  }

  uint64_t poll() override {
    const uint64_t cpu_before = thread_cpu_time();
    find_newcomers();
    const uint64_t now = context_.now();
    // The mean distance between looks, which load on the machine stretches.
    period_ = (7 * period_ + std::min(now - std::exchange(last_poll_, now), 4 * period_)) / 8;
    for (auto entry = threads_.begin(); entry != threads_.end();) {
      if (entry->second.look(period_)) {
        ++entry;
        continue;
      }
      entry->second.settle(now, true);
      entry = threads_.erase(entry);
      has_lost_threads_ = true;
    }
    constexpr uint64_t kIdlePerBusy = 14;
    cost_ = (7 * cost_ + std::min(thread_cpu_time() - cpu_before, 2 * cost_ + kMillisecond)) / 8;
    // An even beat could fall in step with the target's.
    const uint64_t pause = std::max(kShortestPeriod, cost_ * kIdlePerBusy);
    return pause * 3 / 4 + random_() % (pause / 2);
  }

  uint64_t settle(bool is_last) override {
    poll();
    const uint64_t now = context_.now();
    for (auto& [key, thread] : threads_) thread.settle(now, is_last);
    return now;
  }

 private:
  void list_threads(const WatchedProcessPtr& process) {
    const pid_t pid = process->pid();
    if (process->awaits_exec) {
      if (is_before_exec(pid) || state_of(pid) == 0) return;
      context_.processes.note_exec(*process);
    }
    const std::vector<pid_t> tids = thread_ids_of(pid);
    process->has_ended = tids.empty();
    for (const pid_t tid : tids) {
      if (!threads_.contains({pid, tid})) listed_.emplace_back(process, tid);
    }
  }

  void add_listed_threads() {
    for (const auto& [process, tid] : std::exchange(listed_, {})) {
      const auto state = read_thread_state(process->pid(), tid);
      if (!state || state->has_ended()) continue;
      threads_.try_emplace({process->pid(), tid}, context_, process, tid, *state, own_switches_.has_value());
    }
  }

  void find_newcomers() {
    // An id is taken a moment before its thread shows in /proc, so each change is good for a few searches.
    constexpr int kSearches = 3;
    if (std::string newest = newest_pid(); newest != newest_pid_ || std::exchange(has_lost_threads_, false)) {
      newest_pid_ = std::move(newest);
      thread_searches_ = child_searches_ = kSearches;
    }
    const std::vector<WatchedProcessPtr> processes = context_.processes.living();
    if (std::ranges::any_of(processes, &WatchedProcess::awaits_exec)) thread_searches_ = kSearches;
    const auto list_all = [&] {
      for (const WatchedProcessPtr& process : processes) list_threads(process);
    };
    if (thread_searches_ > 0 && thread_throttle_.run_if_due(list_all)) --thread_searches_;
    add_listed_threads();
    if (child_searches_ > 0 && child_throttle_.run_if_due([&] { add_children(processes); })) --child_searches_;
    watch(context_.processes.take_new());
  }

  void add_children(const std::vector<WatchedProcessPtr>& processes) {
    std::vector<pid_t> tree;
    for (const WatchedProcessPtr& process : processes) {
      if (process->is_in_tree() && !process->has_ended) tree.push_back(process->pid());
    }
    for (const pid_t pid : with_all_descendants(tree)) {
      const WatchedProcessPtr known = context_.processes.find(pid);
      if (!known || known->has_ended) context_.processes.add(pid, WatchedProcess::Role::descendant);
    }
  }

  WaitContext& context_;
  // Empty where perf is forbidden. Opening a machine's first event is slow, so this is done before the target runs.
  std::optional<PerfRing> own_switches_;
  std::vector<std::pair<WatchedProcessPtr, pid_t>> listed_;
  std::map<std::pair<pid_t, pid_t>, SampledThread> threads_;
  uint64_t period_ = kShortestPeriod, last_poll_ = 0, cost_ = 0;
  std::minstd_rand random_;
  std::string newest_pid_;
  bool has_lost_threads_ = false;
  int thread_searches_ = 0, child_searches_ = 0;
  Throttle thread_throttle_{0, 30}, child_throttle_{0, 15};
};

}  // namespace

std::unique_ptr<Watcher> make_proc_watcher(WaitContext& context, bool uses_perf) {
  return std::make_unique<ProcWatcher>(context, uses_perf);
}

}  // namespace mprofiler::tracer
