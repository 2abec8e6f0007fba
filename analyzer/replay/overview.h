// What one pass over the whole trace tells: its totals, and where each process's named moments are.
#pragma once

#include "analyzer/replay/sustained.h"

namespace mprofiler::analyzer {

// Counts and bytes are of heap blocks, and are estimates in a sampled trace. A block that was inherited through fork
// counts for the process that allocated it.
struct Totals {
  uint64_t allocations = 0, allocated_bytes = 0;
  uint64_t releases = 0;
  uint64_t created_threads = 0;
  uint64_t peak_live_bytes = 0;
  uint64_t unfreed_bytes = 0;  // live at the end of the process
  Mismatches mismatches;

  // Of the two peaks it keeps the larger.
  void add(const Totals& other);
};

struct ProcessOverview {
  Moment start;       // after its first event
  Moment peak;        // the first with the most live bytes, inherited ones included
  Moment worst;       // with the most waste; a measured one if it comes close, by preference a mark or the exit
  Moment fullest;     // the residency sample with the largest RssAnon; without one, `peak`
  Moment worst_mark;  // the mark with the most waste; at position 0 if there is none
  Moment sustained;   // with the most memory that it held while at work
  Moment exit;
  Totals totals;
  uint64_t events = 0;
  uint64_t largest_heap = 0;  // live bytes at `peak`
  uint64_t worst_waste = 0;   // 0 without a layout
  uint64_t worst_mark_waste = 0;
  uint64_t peak_rss_anon = 0;      // the largest sample
  uint64_t most_object_bytes = 0;  // live in Python's objects
  Moment object_peak;              // the first with that many, unless it is 0
};

// A moment at which a reading gives the layout of a process that Trace::is_read.
struct ReadMoment {
  Moment moment;  // of its sample, or of a mark or the end that directly follows that
  uint64_t rss_anon = 0, live_bytes = 0, waste = 0;
};

struct Overview {
  Totals totals;  // peak_live_bytes is the most that all processes held at once
  Moment peak;    // of that
  std::vector<ProcessOverview> processes;
  std::vector<ReadMoment> readings;        // in the order of the trace
  std::vector<uint64_t> sample_positions;  // just after each residency sample; 0 if it has no event

  void serialize(auto& archive) { archive(totals, peak, processes, readings, sample_positions); }
};

class OverviewObserver : public Observer {
 public:
  explicit OverviewObserver(const Trace& trace);

  void on_event(const Step& step) override;
  bool takes_runs() const override { return true; }
  uint64_t longest_run(const ReplayedProcess& replayed) const override {
    return overview_.processes[index_of(replayed.id())].events == 0 ? 0 : CallRun::kLongest;
  }
  void on_run(const CallRun& run) override;
  void on_process_end(const ReplayedProcess& replayed, uint64_t position, uint64_t time) override;
  void on_finish() override;

  const Overview& result() const { return overview_; }

 private:
  struct Candidate {
    Moment moment;
    uint64_t waste = 0;
  };
  struct Running {
    uint64_t own_live_bytes = 0;
    uint64_t own_events = 0;               // as of the last event that it was shown
    double allocations = 0, releases = 0;  // of a sampled trace
    Candidate worst_sample, worst_mark;
    Candidate worst_before;              // the worst moment so far replaced this one
    uint64_t worst_at = 0;               // at this count of own_events
    std::optional<uint64_t> fullest_at;  // own_events at the last sample, if that is the largest
    std::vector<size_t> readings;        // indexes into those of the overview
    bool was_read_at_exit = false;
    CourseRecorder course;
  };

  void note_reading(const Step& step, const Moment& now);
  void choose_among_readings(ProcessOverview& process, const Running& running) const;
  void note_sample(const Step& step, const Moment& now);
  void note_waste(ProcessOverview& process, Running& running, const Moment& now, uint64_t own_events, uint64_t waste);
  void count_blocks(const Step& step, ProcessOverview& process, Running& running);

  const Trace* trace_;
  Overview overview_;
  std::vector<Running> running_;
  uint64_t live_bytes_ = 0;
};

}  // namespace mprofiler::analyzer
