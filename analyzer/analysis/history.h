// The ledger and the ratios of each process over time, at a bounded number of points, and the moves of its break.
#pragma once

#include "analyzer/layout/ledger.h"
#include "analyzer/replay/analysis.h"

namespace mprofiler::analyzer {

struct HistoryPoint {
  uint64_t position = 0, time = 0;  // as in a Moment
  uint64_t live_bytes = 0, live_blocks = 0;
  uint64_t most_live_bytes = 0;  // since the point before
  // Without a layout only rss_anon, of the last sample, and `measured` are set.
  Ledger ledger;
  Ratios ratios;
};

struct BrkEvent {
  uint64_t position = 0, time = 0;
  uint64_t old_break = 0, new_break = 0;
  StackId stack = StackId::none;
  uint64_t request = 0;     // the size whose allocation made the heap grow; otherwise 0
  uint64_t free_bytes = 0;  // in the brk heap just before

  // Up to a page of what the events show as free is the allocator's own.
  bool grew_despite_free_space() const { return request != 0 && free_bytes >= request + page_size(); }
};

// The times that one stack's requests made the heap grow although enough bytes were free.
struct NeedlessGrowth {
  StackId stack = StackId::none;
  uint64_t count = 0, bytes = 0;
  uint64_t largest_request = 0;
};

struct History {
  ProcessId process{};
  bool has_layout = false;
  std::vector<HistoryPoint> points;  // ascending: evenly over events, at samples, marks and jumps, and at the ends
  std::vector<size_t> peaks;         // indexes of the points where the impact score peaks, ascending
  std::vector<BrkEvent> brk_events;  // ascending; an even selection if there are more than the limit
  uint64_t brk_event_count = 0;
  std::vector<NeedlessGrowth> needless_growth;  // most bytes first; covers all brk events
};

struct HistoryOptions {
  // Points are spaced so that the span has this many; samples, marks and jumps can each add as many again. A very large
  // heap gets fewer, since a point takes time by the page.
  uint64_t points = 500;
  uint64_t brk_events = 2000;  // for each process
  std::optional<ProcessId> process;
  uint64_t from = 0, to = UINT64_MAX;  // positions
  uint64_t expected_events = 0;        // that will be seen, if known to be fewer than the span has
  bool at_readings = false;  // for a process that Trace::is_read: a point with a ledger at each reading, and no other
};

class HistoryObserver : public Observer {
 public:
  explicit HistoryObserver(const Trace& trace, const HistoryOptions& options = {});

  void on_event(const Step& step) override;
  bool takes_runs() const override { return options_.from == 0 && options_.to == UINT64_MAX && !options_.at_readings; }
  uint64_t longest_run(const ReplayedProcess& replayed) const override;
  void on_run(const CallRun& run) override;
  void on_process_end(const ReplayedProcess& replayed, uint64_t position, uint64_t time) override;
  // Call it yourself after a replay that stopped early.
  void on_finish() override;

  // By process. One that made few of the trace's events has few points; build_history gives it its own scale.
  const std::vector<History>& result() const { return histories_; }

 private:
  struct Running {
    uint64_t events_since_point = 0, most_live_bytes = 0;
    uint64_t rss_anon = 0;
    uint64_t next_sample_time = 0, mark_points = 0;
    uint64_t live_bytes = 0, jump_points = 0;
    uint64_t brk_stride = 1;
    absl::flat_hash_map<ThreadId, BrkEvent> awaiting_request;
    absl::flat_hash_map<StackId, NeedlessGrowth> needless;
  };

  bool takes_jump(const Step& step, Running& running) const;
  void add_point(const ReplayedProcess& replayed, uint64_t position, uint64_t time, bool measured);
  void add_reading(const ReplayedProcess& replayed, uint64_t position, uint64_t time);
  void follow_break(const Step& step, Running& running);
  void add_brk_event(ProcessId process, const BrkEvent& event);

  const Trace* trace_;
  HistoryOptions options_;
  uint64_t stride_;
  int64_t budget_ = 20'000'000;  // pages to measure beyond what the events pay for
  std::vector<History> histories_;
  std::vector<Running> running_;
};

// Replays one process, from a checkpoint where there is one.
History build_history(Analysis& analysis, ProcessId process, HistoryOptions options = {});

// The indexes of the values that are above the `window` before them and not below the `window` after them. With fewer
// than 2 * window + 1 values, that of the first largest.
std::vector<size_t> find_peaks(std::span<const double> values, size_t window);

}  // namespace mprofiler::analyzer
