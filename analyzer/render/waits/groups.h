// Waits as a reader thinks of them: threads of one name on resources of one stable name. Groups of two phases or
// traces match by their key.
#pragma once

#include "analyzer/render/waits/wait_names.h"

namespace mprofiler::analyzer {

// Largest first.
using RankedTexts = std::vector<std::pair<std::string, uint64_t>>;
RankedTexts ranked(const std::map<std::string, uint64_t>& times);

struct WaitGroup {
  struct Key {
    std::string threads;  // their name, with * for each number
    std::string kind;     // of kind_of, or "cpu" for waiting for one, or "running"
    std::string resource;
    std::string callers;  // tells apart the waits in epoll or poll that no known file ended
    auto operator<=>(const Key&) const = default;
  };

  Key key;
  std::string who;   // "waiter", or "8 worker-* threads"
  std::string what;  // the exact name, if it is one resource
  WaitAmount amount;
  std::set<WaitThreadId> threads;
  std::set<WaitProcessId> peers;
  // By the time of the waits that each ended: a thread's name, or words such as "a timeout".
  RankedTexts wakers;
  RankedTexts call_paths;
  uint64_t unfinished = 0;  // time

  // Waiting for a thread or child to end only repeats what delays that one.
  bool waits_for_exit() const { return key.kind == "join" || key.kind == "child"; }
};

// Largest first, but waits for an exit last. With `has_running`, time on a CPU counts as a kind of wait.
std::vector<WaitGroup> group_waits(const WaitNames& names, bool has_running = false);

struct WaitChange {
  const WaitGroup *before = nullptr, *after = nullptr;  // one may be null
  double before_value = 0, after_value = 0;             // nanoseconds, in total or per second

  const WaitGroup& group() const { return after != nullptr ? *after : *before; }
  double growth() const { return after_value - before_value; }
};

struct WaitComparison {
  bool is_per_second = false;
  std::vector<WaitChange> changes;  // the largest growth first, but waits for an exit last
};

// The groups must outlive the result. Without durations it compares totals.
WaitComparison compare_waits(const std::vector<WaitGroup>& before, const std::vector<WaitGroup>& after,
                             std::optional<std::pair<uint64_t, uint64_t>> durations);

}  // namespace mprofiler::analyzer
