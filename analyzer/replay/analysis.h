// A trace with the means to replay it: what every command starts from. It belongs to one thread at a time.
//
//   Analysis analysis(locate_trace(path));
//   analysis.replay({&my_observer, &another});                  // one pass for any number of observers
//   Moment moment = analysis.resolve(MomentSpec::parse("worst"));
//   HeapLayout heap = analysis.heap_at(moment);
#pragma once

#include <future>

#include "analyzer/replay/cache.h"
#include "analyzer/trace/sites.h"

namespace mprofiler::analyzer {

struct AnalysisOptions {
  std::vector<std::string> wrappers;  // --alloc-fn
  bool use_cache = true;
  bool show_progress = false;
  uint64_t checkpoint_spacing = 3'000'000;  // in events; a smaller trace gets no cache
  std::vector<std::string> suppressions;    // the patterns of --suppressions
  std::vector<std::string> kept_sites;      // --site-fn
  bool leaves_out_objects = false;          // as for Trace
};

class Analysis {
 public:
  // Throws Error.
  explicit Analysis(logformat::TraceLocation location, const AnalysisOptions& options = {});
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  const AnalysisOptions& options() const { return options_; }
  const Trace& trace() const { return trace_; }
  const Stacks& stacks() const { return trace_.stacks(); }
  // Takes in what was written since, and forgets the overview and the checkpoints. No Replay may be part of the way
  // through its events, and earlier SiteIds become invalid. Throws Error.
  void read_on();
  // They are chosen at the first call, or before it on another thread after prepare_sites().
  const Sites& sites() const { return sites_ ? *sites_ : await_sites(); }
  void prepare_sites() const;
  // For a comparison: what is a wrapper in either trace becomes one in both.
  void share_wrappers(Analysis& other);
  const Allocator& allocator_of(ProcessId process) const;

  // Replays the whole trace. The first such pass also yields the overview.
  void replay(const std::vector<Observer*>& observers);
  // Costs a pass, unless one was made or the cache has the result.
  const Overview& overview();

  // Throws Error, listing the pids, if the trace has no process with this one.
  void require_pid(std::optional<uint32_t> pid) const;
  // The largest process, or the largest image that had `pid`. Throws Error if there is none.
  ProcessId largest_process(std::optional<uint32_t> pid = std::nullopt);
  // The same among those that ran at a position, if any did.
  ProcessId largest_where(std::optional<uint32_t> pid, std::optional<uint64_t> running_at);
  // The process is the one with `pid`, else the one that set the mark, else the largest that ran at the time.
  // Throws Unsupported if the trace has no such mark, and Error if it has no such process, time or event.
  Moment resolve(const MomentSpec& spec, std::optional<uint32_t> pid = std::nullopt);
  // The moment itself if the layout is known there. Otherwise the process's reading that is nearest in time, which is
  // the same heap if no call lies between. Throws Unsupported if the process has no layout at all.
  Moment nearest_layout(const Moment& moment);
  // The nearest moment at which its process ran and, if its heap is known only at readings, was read.
  Moment nearest_heap(Moment moment);
  // As one end of a span over all processes, or over those with `pid`: a time or event past the end is the end, and
  // so is `exit`. The result's process says nothing.
  Moment resolve_bound(const MomentSpec& spec, std::optional<uint32_t> pid = std::nullopt);
  // Halfway, in events, from the start of its process; where the heap is only read, the reading nearest to that.
  Moment halfway_to(const Moment& moment);
  // The name of a mark at that moment as "mark:NAME", else "exit", "end" (of a recording that the process outlived) or
  // "event:N". resolve() gives the same heap for it.
  std::string name_of(const Moment& moment);

  // Keeps the states of these processes at their starts, which spares each forked one a replay of its parent whenever
  // it is looked at. It takes up to one pass.
  void keep_starts(const std::vector<ProcessId>& processes);
  // A replay of the moment's process alone that stands at the moment, and can go on from there.
  std::unique_ptr<Replay> seek(const Moment& moment);
  HeapLayout heap_at(const Moment& moment);
  // Calls `visit(index, heap)` for each moment, by process and then in the order of the trace. This takes at most one
  // pass for each process, where heap_at could take one for each moment.
  void visit(const std::vector<Moment>& moments, FunctionRef<void(size_t, const HeapLayout&)> visit);
  // The same, for a caller that goes on with the replay.
  void visit_processes(const std::vector<Moment>& moments, FunctionRef<void(size_t, const ReplayedProcess&)> visit);
  // The states at moments of different processes. However many there are, this takes about one pass.
  std::vector<ReplayedProcess> states_at(const std::vector<Moment>& moments);

 private:
  Sites& await_sites() const;
  const logformat::Mark& find_mark(const std::string& name, std::optional<uint32_t> pid) const;
  std::unique_ptr<Replay> start_near(const Moment& moment);
  std::future<std::unique_ptr<Replay>> seek_ahead(const Moment& moment, uint64_t after);
  Event event_at(uint64_t index) const;
  Moment place_of(const MomentSpec& spec) const;

  Trace trace_;
  AnalysisOptions options_;
  std::shared_ptr<const Cache> cache_;
  std::optional<Overview> overview_;
  std::map<ProcessId, ReplayedProcess> starts_;
  mutable SizeSample sizes_;
  mutable std::optional<Sites> sites_;
  mutable std::future<Sites> coming_sites_;  // last, since its thread uses the others
};

}  // namespace mprofiler::analyzer
