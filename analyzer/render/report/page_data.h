// Makes the parts of one trace's page, for the file and for the server alike. These are their names:
//   main                    the recording and its processes
//   series                  counters and probes
//   usage, usage/P          profiles and histograms, of all processes or of one
//   samples/PID             the same for a pid that has no record of its process
//   process/P               its history, marks and bookmarks
//   moment/P/N, map/P/N     its heap after N events
//   section/NAME
#pragma once

#include "analyzer/analysis/history.h"
#include "analyzer/analysis/usage.h"
#include "analyzer/render/report/histograms.h"

namespace mprofiler::analyzer {

// A moment that the page offers.
struct Bookmark {
  Moment moment;
  // "sustained", "service" (`sustained` of all processes, if that is another moment), "worst", "peak", "exit",
  // "impact", "chosen" or "mark:NAME". None for a local peak, or for a bookmark that only fills a gap.
  std::vector<std::string> roles;
};

struct ProcessParts {
  Part history;
  std::optional<Part> usage;        // only if the trace has other processes
  std::vector<Bookmark> bookmarks;  // the most important first
};

class PageData {
 public:
  // `stacks` limits each profile. With `opens_one_process`, the page's scope is at first that of its first process.
  PageData(Analysis& analysis, size_t stacks, bool opens_one_process = false);

  // The methods below need these to have seen the whole trace.
  std::vector<Observer*> observers();

  Analysis& analysis() const { return *analysis_; }
  // Those of `chosen` moments first, then the largest.
  std::vector<ProcessId> processes(const std::vector<Moment>& chosen) const;

  Part outline(const std::vector<ProcessId>& processes, const std::vector<std::string>& sections) const;
  Part series(uint64_t from, uint64_t to) const;
  Part usage() const;
  Part samples(uint32_t pid) const;
  // With up to `fillers` bookmarks that are spread over its life.
  ProcessParts process(ProcessId process, const std::vector<Moment>& chosen, size_t fillers) const;
  // Of the sections that have something to show, by their names.
  std::map<std::string, Part> sections(size_t max_bytes) const;

 private:
  Part usage_part(const UsageObserver& usage, const HistogramObserver& histograms, const Scope& samples,
                  size_t stacks) const;

  Analysis* analysis_;
  size_t stacks_;
  bool opens_one_process_;
  UsageObserver usage_;
  HistogramObserver histograms_;
  std::optional<HistoryObserver> history_;  // of a trace with one process, which then needs no pass of its own
};

// The resolution of the timeline.
constexpr uint64_t kTimelinePoints = 800;

// The moments of a process that are worth opening, the most important first.
std::vector<Bookmark> choose_bookmarks(Analysis& analysis, const History& history, const std::vector<Moment>& chosen,
                                       size_t fillers);

// At most `most` of a process's marks, evenly chosen, with the last.
std::vector<const logformat::Mark*> evenly_chosen_marks(const Trace& trace, ProcessId process, size_t most);

}  // namespace mprofiler::analyzer
