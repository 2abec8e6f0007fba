// An opened trace: its small tables, checked and with printable text, and what it can support. Events and bulky
// records stay in the log. Only read_on() changes it, so it may be read from several threads.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/trace/object_types.h"
#include "logformat/log/runtime_records.h"
#include "logformat/log/stall_record.h"
#include "logformat/log/trace_folder.h"

namespace mprofiler::analyzer {

struct ThreadInfo {
  ProcessId process{};
  uint32_t tid = 0;
  std::string name;  // may be empty
};

// The totals of a Residency record, which are cheap to load.
struct SampleInfo {
  static constexpr uint16_t kKind = logformat::Residency::kKind;
  ProcessId process{};
  uint64_t time = 0;
  logformat::Residency::Reason reason{};
  bool still = false;
  uint64_t rss_anon = 0, rss_file = 0, swapped = 0;
  MPROFILER_FIELDS(1, self.process, 2, self.time, 3, self.reason, 4, self.still, 5, self.rss_anon, 6, self.rss_file, 7,
                   self.swapped)
};

// The same of a Reading record.
struct ReadingInfo {
  static constexpr uint16_t kKind = logformat::Reading::kKind;
  uint32_t sample = 0;
  logformat::Reading::Source source{};
  bool has_blocks_in_use = false;
  uint32_t first_part = 0, part_count = 0;
  std::vector<std::string> problems;
  MPROFILER_FIELDS(1, self.sample, 2, self.source, 6, self.has_blocks_in_use, 7, self.first_part, 8, self.part_count,
                   12, self.problems)
};

// In which ways a trace holds less than every call of the program's whole life.
struct Quality {
  bool complete = true;  // not cut short, no event lost, nothing reported as unrecorded
  bool cut_short = false;
  bool ended_early = false;  // the program may have run on: after a limit, a signal, a detach or a cut
  uint64_t lost_events = 0;
  bool sampled = false;
  bool attached_late = false;  // at least one process
  bool traces_allocations = true;
  bool inspected = false;  // it holds one moment of each process, and no calls
  bool is_of_core = false;
  std::vector<std::string> labels;   // one sentence for each of the above that applies; show them with any result
  std::vector<std::string> notices;  // what the tracer had to say
};

enum class RecordingState : uint8_t {
  under_way,
  ended,
  abandoned,  // it has no end, and nothing writes it: its recorder died, or this is a copy
};

// No trace stores this kind; see Trace::as_shown.
constexpr EventKind kRecordingEnd{255};

constexpr const char* kUntracedLabel = "Allocations were not traced (--no-trace).";

class Trace {
 public:
  // `suppressions` are the patterns of known leaks. With `leaves_out_objects`, Python's arenas are mappings like any
  // other. Throws Error.
  explicit Trace(logformat::TraceLocation location, std::vector<std::string> suppressions = {},
                 bool leaves_out_objects = false);

  // Whether more is to come than has been read.
  RecordingState recording_state() const;
  bool has_grown() const { return log_.has_grown(); }
  // Takes in what was written since, in a time that does not depend on the trace's length, and returns whether that
  // changed stacks(). Ids stay valid, except those of stand-ins; references into the tables do not. Throws Error.
  bool read_on();
  // Opening does this. A command that has opened two traces must do it again whenever it turns to the other.
  void use_its_page_size() const { use_page_size(start_.page_size); }

  const logformat::TraceLocation& location() const { return location_; }
  // Where reports and saved results go. It may not exist yet.
  std::string output_folder() const;
  const logformat::LogReader& log() const { return log_; }
  const logformat::RecordingStart& start() const { return start_; }
  const std::optional<logformat::RecordingEnd>& end() const { return end_; }
  const Quality& quality() const { return quality_; }
  const Stacks& stacks() const { return stacks_; }
  const StackTypes& types() const { return types_; }
  bool is_suppressed(StackId stack) const { return suppressed_[index_of(stack)]; }

  // A forked process comes after its parent.
  const std::vector<logformat::Process>& processes() const { return processes_; }
  const logformat::Process& process(ProcessId id) const { return processes_[index_of(id)]; }
  const std::vector<ThreadInfo>& threads() const { return threads_; }
  const ThreadInfo& thread(ThreadId id) const { return threads_[index_of(id)]; }
  ProcessId process_of(ThreadId id) const { return thread(id).process; }
  // Only for a process that has events.
  ThreadId first_thread_of(ProcessId id) const;
  // An exec starts a new record, but no new process or thread.
  size_t pid_count() const;
  size_t tid_count() const;
  const std::vector<std::string>& labels() const { return labels_; }
  // In a trace that was cut short, the last marks' event_index may be past event_count().
  const std::vector<logformat::Mark>& marks() const { return marks_; }
  const std::vector<logformat::Stall>& stalls_of(ProcessId process) const { return stalls_[index_of(process)]; }
  const std::vector<logformat::Series>& series() const { return series_; }
  // By the index of the Residency record.
  const std::vector<SampleInfo>& samples() const { return samples_; }
  // Indexes into samples(), ascending.
  const std::vector<uint32_t>& samples_of(ProcessId id) const { return samples_by_process_[index_of(id)]; }
  // The index of the Reading record that was taken with a sample, if any.
  std::optional<uint32_t> reading_with(uint32_t sample) const;
  // The same of an ObjectReading.
  std::optional<uint32_t> object_reading_with(uint32_t sample) const;
  // Whether it says anything of Python's objects, by calls or by readings, and whether that is to be left out.
  bool has_objects() const {
    return log_.count(logformat::ObjectsRecorded::kKind) + log_.count(logformat::ObjectReading::kKind) != 0;
  }
  bool leaves_out_objects() const { return leaves_out_objects_ && has_objects(); }

  uint64_t event_count() const { return log_.count(logformat::kEventChunk); }
  uint64_t duration() const { return duration_; }
  // Whether the event with this index is a process_end that only closes the recording, while the process ran on.
  bool closes_recording(uint64_t index) const { return quality_.inspected || index >= first_closing_event_; }
  // The same event, but of the kind kRecordingEnd if it closes the recording.
  Event as_shown(Event event, uint64_t index) const {
    if (event.kind == EventKind::process_end && closes_recording(index)) event.kind = kRecordingEnd;
    return event;
  }

  // Why the calls do not give the layout of this process's heap after every event, if so.
  std::optional<std::string> why_no_replay(ProcessId process) const;
  // Whether they do not, but readings give it at some moments.
  bool is_read(ProcessId process) const { return has_whole_reading_[index_of(process)] && why_no_replay(process); }
  // Why it is known at no moment at all, if so.
  std::optional<std::string> why_no_layout(ProcessId process) const {
    return has_whole_reading_[index_of(process)] ? std::nullopt : why_no_replay(process);
  }
  // Whether it says anything of blocks, by calls or by readings.
  bool has_blocks() const { return quality_.traces_allocations || quality_.inspected; }
  // These throw Unsupported, with the reason.
  void require_replay(ProcessId process) const;
  void require_layout(ProcessId process) const;
  void require_allocations() const;
  void require_blocks() const {
    if (!has_blocks()) require_allocations();
  }

  // How many allocations a recorded one of this size stands for: 1 unless the trace is sampled.
  double weight_of(uint64_t size) const { return start_.sample_bytes == 0 ? 1 : sampled_weight(size); }
  // The same in bytes.
  uint64_t estimated_bytes(uint64_t size) const {
    return start_.sample_bytes == 0 ? size : to_count(static_cast<double>(size) * sampled_weight(size));
  }

 private:
  bool load_chunks(uint32_t since);
  void load_processes(uint32_t since);
  void load_threads(uint32_t since);
  void load_names(uint32_t since);
  void load_samples(uint32_t since);
  void load_readings(uint32_t since);
  void load_object_readings(uint32_t since);
  void load_notices(uint32_t since);
  void find_end(uint32_t since);
  void judge_quality();
  double sampled_weight(uint64_t size) const;

  logformat::TraceLocation location_;
  logformat::LogReader log_;
  logformat::RecordingStart start_;
  std::optional<logformat::RecordingEnd> end_;
  std::vector<logformat::Process> processes_;
  Stacks stacks_;
  StackTypes types_;
  bool leaves_out_objects_;
  std::vector<std::string> suppressions_;
  std::vector<bool> suppressed_;  // by stack
  std::vector<ThreadInfo> threads_;
  std::vector<std::string> labels_;
  std::vector<logformat::Mark> marks_;
  std::vector<std::vector<logformat::Stall>> stalls_;  // by process
  std::vector<logformat::Series> series_;
  std::vector<SampleInfo> samples_;
  std::vector<std::vector<uint32_t>> samples_by_process_;
  std::map<uint32_t, uint32_t> readings_by_sample_, object_readings_by_sample_;
  std::vector<std::pair<uint32_t, ReadingInfo>> readings_without_sample_;  // with their indexes
  uint64_t parts_of_readings_ = 0, parts_of_object_readings_ = 0;          // where the last one's end
  std::vector<bool> has_whole_reading_;                                    // by process: one with the blocks in use
  std::vector<bool> joined_late_;  // by process: attached to, or forked from one that was
  Quality quality_;
  bool has_gaps_ = false;
  uint64_t duration_ = 0;
  uint64_t first_closing_event_ = UINT64_MAX;
};

}  // namespace mprofiler::analyzer
