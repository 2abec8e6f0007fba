// The waits of a span of time, summed up. An interval that lies partly in the span counts in proportion.
#pragma once

#include <array>
#include <map>

#include "analyzer/analysis/waits/wait_trace.h"

namespace mprofiler::analyzer {

using logformat::ThreadTimes;

struct WaitScope {
  uint64_t from = 0, to = UINT64_MAX;
  std::optional<uint32_t> pid;
};

struct WaitAmount {
  uint64_t time = 0, count = 0;

  void add(const WaitAmount& other) {
    time += other.time;
    count += other.count;
  }
};

// A wait that spans intervals has, as a whole, the ending and the stack of its last part.
struct WaitKey {
  WaitThreadId thread{};
  ResourceId resource{}, ready_file{};
  WaitRow::Ending ending{};
  WaitThreadId waker{};
  StackId stack = StackId::none;
  bool unfinished = false;  // when the recording ended

  auto operator<=>(const WaitKey&) const = default;
};

// The members of ThreadTimes that add up.
inline constexpr std::array kThreadTimeMembers = {&ThreadTimes::running,  &ThreadTimes::runnable,
                                                  &ThreadTimes::sleeping, &ThreadTimes::blocked,
                                                  &ThreadTimes::io_wait,  &ThreadTimes::run_periods};

struct WaitTally {
  // When a futex was waited on most: the heap block that held it then gives it its name.
  struct Busiest {
    uint64_t start = 0, end = 0, time = 0;
  };

  uint64_t from = 0, to = 0;  // the part of the scope that was recorded
  std::map<WaitKey, WaitAmount> waits;
  std::map<WaitThreadId, logformat::ThreadTimes> threads;
  std::map<std::pair<WaitThreadId, ResourceId>, logformat::DiskTransfer> transfers;
  // By epoll instance or poll call, and file: how long threads waited on the first while it watched the second.
  std::map<ResourceId, std::map<ResourceId, uint64_t>> watched;
  std::map<ResourceId, Busiest> futexes;

  uint64_t duration() const { return to - from; }
  // By the time that they ran, were ready to run or were blocked.
  std::vector<ThreadTimes> busiest_threads() const;
};

WaitTally tally_waits(const WaitTrace& waits, const WaitScope& scope = {});

}  // namespace mprofiler::analyzer
