// What `top` keeps of each process as the events pass: how its stacks have grown, and the states that are still of use
// when the replay has gone on.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "analyzer/replay/replay.h"

namespace mprofiler::analyzer::top {

constexpr uint64_t kSecond = 1'000'000'000;
// Recent growth is that of the current second of the recording and of so many before it.
constexpr uint64_t kRecentSeconds = 10;
// `top` numbers its marks after this.
constexpr std::string_view kMarkPrefix = "top-";

// In live bytes, of blocks and of Python's objects.
using StackChanges = absl::flat_hash_map<StackId, int64_t>;

struct WatchedProcess {
  Moment last_event;
  uint64_t rss_anon = 0, peak_rss_anon = 0;  // as sampled
  std::deque<std::pair<uint64_t, StackChanges>> by_second;
  StackChanges since_mark;  // without those
  // Where only readings give the layout: at the last one.
  std::optional<ReplayedProcess> at_reading;
  Moment reading;
  std::optional<ReplayedProcess> at_end;
};

class ProcessWatch : public Observer {
 public:
  void on_event(const Step& step) override;
  bool takes_runs() const override { return true; }
  void on_run(const CallRun& run) override;
  void on_process_end(const ReplayedProcess& replayed, uint64_t position, uint64_t time) override;

  // Those that run. Of those that have ended, only the largest and those with the pid that is shown.
  const std::map<ProcessId, WatchedProcess>& processes() const { return processes_; }
  void set_shown_pid(uint32_t pid) { shown_pid_ = pid; }

  // The last mark that a `top` has set, or nothing.
  const std::string& mark() const { return mark_; }
  StackChanges recent_growth(ProcessId id, uint64_t now) const;
  StackChanges growth_since_mark(ProcessId id) const;

 private:
  StackChanges& changes_at(WatchedProcess& process, uint64_t time) const;
  void start_mark(const std::string& name);

  std::map<ProcessId, WatchedProcess> processes_;
  std::optional<ProcessId> largest_ended_, shown_ended_;
  uint32_t shown_pid_ = 0;
  std::string mark_;
};

}  // namespace mprofiler::analyzer::top
