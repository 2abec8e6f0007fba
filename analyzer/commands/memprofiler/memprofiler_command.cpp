#include <fmt/core.h>

#include <absl/strings/str_split.h>
#include <set>
#include "analyzer/commands/command.h"
#include "analyzer/commands/memprofiler/peak_plan.h"
#include "logformat/support/command_line.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

// The flags that take values. Bad ones throw Error.
struct MemProfilerSettings {
  explicit MemProfilerSettings(const Arguments& arguments);

  // Those of --timestamps and --snapshot-interval, in a recording of this length.
  std::set<uint64_t> snapshot_times(uint64_t duration) const;

  uint64_t detection_window = 0;
  size_t stack_depth = 0;
  PeakSettings peaks;
  std::set<uint64_t> timestamps;
  uint64_t snapshot_interval = 0;
};

std::set<uint64_t> parse_timestamps(const std::string& list) {
  std::set<uint64_t> times;
  for (const auto item : absl::StrSplit(list, ',', absl::SkipWhitespace()))
    times.insert(parse_integer(std::string(item), 0, INT64_MAX));
  return times;
}

void add_memprofiler_flags(OptionTable& options) {
  options.value("input", "TRACE", "The trace")
      .value("output-dir", "DIR", "Where the files go; a relative path starts at the trace's folder (default: output)")
      .flag("clear-output-dir", "First delete the JSON files that earlier runs wrote there")
      .flag("compact-json", "Write no spaces or line breaks")
      .value("callstack-depth", "N", "Frames kept; -1 means all (default)");
  add_pid_option(options);
  options.section("Files for the whole run")
      .flag("fragmentation", "fragmentation.json: the ratios after every event")
      .flag("brk-events", "brk_events.json")
      .flag("flame", "flame.json")
      .flag("memory-layout", "final_memory_fragments.json, and a layout for each snapshot")
      .flag("final-events", "final_events_with_frag.json");
  options.section("Snapshots")
      .flag("report-for-snapshots", "Write the events up to each of these times:")
      .value("timestamps", "A,B", "Times in nanoseconds")
      .value("snapshot-interval", "NS", "Every multiple of this many nanoseconds");
  options.section("Peaks")
      .value("peak-detection-window", "W", "A peak is higher than this many samples on each side (default: 500)")
      .value("peak-window", "NS", "Write the events of this many nanoseconds before a peak (default: 500000000)")
      .value("events-after-peak", "N", "Also write this many events after a peak (default: 0)")
      .flag("generate-peak-before-layout", "Also write the layout before the first of those events")
      .flag("enable-peak-focus", "Keep only what lies near the peak's last events")
      .value("peak-focus-events", "N", "How many last events set the focus (default: 50)")
      .value("peak-focus-context", "BYTES", "How far the focus extends on each side of those events (default: 8192)")
      .value("peak-focus-output-events", "N", "How many events in focus are kept; 0 or -1 means all (default: 500)")
      .value("peak-output-limit", "SIZE",
             "Leave out the lowest peaks beyond about this much output; 0 means no limit (default: 1G)");
  options.section("Other options");
  add_trace_options(options);
  options.flag("skip-cpp", "").flag("clear-cache", "").value("log-interval", "N", "");
}

MemProfilerSettings::MemProfilerSettings(const Arguments& arguments) {
  const auto unlimited_if = [](bool unlimited, uint64_t value) { return unlimited ? UINT64_MAX : value; };
  detection_window = arguments.integer("peak-detection-window", 1).value_or(500);
  const int64_t depth = arguments.integer("callstack-depth", -1).value_or(-1);
  stack_depth = unlimited_if(depth < 0, depth);
  timestamps = arguments.parsed("timestamps", parse_timestamps).value_or(timestamps);
  snapshot_interval = arguments.integer("snapshot-interval").value_or(0);

  peaks.window = arguments.integer("peak-window").value_or(500'000'000);
  peaks.events_after = arguments.integer("events-after-peak").value_or(0);
  peaks.before_layout = arguments.has("generate-peak-before-layout");
  peaks.focus = arguments.has("enable-peak-focus");
  peaks.focus_events = arguments.integer("peak-focus-events").value_or(50);
  peaks.focus_context = std::min(arguments.size("peak-focus-context").value_or(8192), kAllAddresses.end);
  const int64_t kept = arguments.integer("peak-focus-output-events", -1).value_or(500);
  peaks.focus_output_events = unlimited_if(kept <= 0, kept);
  const uint64_t limit = arguments.size("peak-output-limit").value_or(1024 * kMiB);
  peaks.output_limit = unlimited_if(limit == 0, limit);
}

std::set<uint64_t> MemProfilerSettings::snapshot_times(uint64_t duration) const {
  // Each snapshot repeats all events before it, so a wrong unit would fill the disk.
  constexpr uint64_t kMostSnapshots = 1000;
  std::set<uint64_t> times = timestamps;
  if (snapshot_interval == 0) return times;
  const uint64_t count = minus_or_zero(duration, 1) / snapshot_interval;
  if (count > kMostSnapshots) {
    throw Error(fmt::format("--snapshot-interval: {} ns gives {} snapshots of this recording; use at least {}",
                            snapshot_interval, format_count(count), duration / kMostSnapshots + 1));
  }
  for (uint64_t number = 1; number <= count; ++number) times.insert(number * snapshot_interval);
  return times;
}

// Event files are written at once. Layouts are collected, and written in one pass over the journal.
class MemProfilerFiles {
 public:
  MemProfilerFiles(const BrkRun& run, const JsonShapes& shapes, JsonFolder& folder)
      : run_(&run), shapes_(&shapes), folder_(&folder) {}

  void add_whole_run(const Arguments& arguments) {
    const Range all{0, run_->journal.size()};
    folder_->write("stack_frame_map.json", [&](JsonWriter& json) { shapes_->write_frames(json); });
    if (arguments.has("fragmentation")) {
      folder_->write("fragmentation.json", [&](JsonWriter& json) { shapes_->write_fragmentation(json); });
    }
    if (arguments.has("flame")) folder_->write("flame.json", [&](JsonWriter& json) { shapes_->write_flame(json); });
    if (arguments.has("brk-events"))
      write_events("brk_events.json", {.indexes = all, .with_ratios = false, .only_brk = true});
    if (arguments.has("final-events")) write_events("final_events_with_frag.json", {all});
    if (arguments.has("memory-layout")) layouts_.push_back({all.end, "final_memory_fragments.json", "final"});
  }

  void add_snapshot(uint64_t time, bool with_layout) {
    const std::string name = std::to_string(time);
    const Range until{0, run_->journal.count_before(time + 1)};
    write_events(name + "_events.json", {.indexes = until, .with_ratios = false, .known_until = time});
    write_events(name + "_events_with_frag.json", {.indexes = until, .known_until = time});
    if (with_layout) layouts_.push_back({until.end, name + "_memory_fragments.json", time});
  }

  void add_peak(const PeakPlan& peak, bool with_before) {
    const std::string name = std::to_string(peak.time);
    const Range indexes = peak.events.indexes;
    write_events(name + "_events_with_frag.json", peak.events);
    layouts_.push_back({indexes.end, name + "_memory_fragments_after.json", peak.time, peak.events.focus});
    if (!with_before) return;
    layouts_.push_back({indexes.start, name + "_memory_fragments_before.json", run_->journal.at(indexes.start).time - 1,
                        peak.events.focus});
  }

  void write_layouts() {
    std::ranges::sort(layouts_, {}, &LayoutFile::after_entries);
    BrkHeap heap = run_->initial_heap;
    uint64_t applied = 0;
    for (const LayoutFile& file : layouts_) {
      for (; applied < file.after_entries; ++applied) run_->journal.at(applied).apply_to(heap, run_->brk_base);
      folder_->write(file.name,
                     [&](JsonWriter& json) { JsonShapes::write_layout(json, heap, file.timestamp, file.focus); });
    }
  }

 private:
  struct LayoutFile {
    uint64_t after_entries = 0;
    std::string name;
    Json timestamp;
    FocusRegions focus;
  };

  void write_events(const std::string& name, const EventSelection& selection) {
    folder_->write(name, [&](JsonWriter& json) { shapes_->write_events(json, selection); });
  }

  const BrkRun* run_;
  const JsonShapes* shapes_;
  JsonFolder* folder_;
  std::vector<LayoutFile> layouts_;
};

void warn_of_omissions(const BrkRun& run, size_t peaks_kept) {
  if (run.allocations_in_brk_heap * 2 < run.allocations) {
    warn(fmt::format(
        "warning: only {} of {} allocations lie in the brk heap, which is all that these ratios and layouts "
        "cover; `manalyze snapshot` covers every arena",
        format_count(run.allocations_in_brk_heap), format_count(run.allocations)));
  }
  if (peaks_kept < run.peaks.size()) {
    warn(
        fmt::format("warning: only the highest {} of {} peaks fit --peak-output-limit; for more, raise it, shorten "
                    "--peak-window or use --enable-peak-focus",
                    format_count(peaks_kept), format_count(run.peaks.size())));
  }
}

void run_memprofiler(const Arguments& arguments) {
  const auto input = arguments.text("input");
  if (!input) throw Error("no trace was given; use --input TRACE");
  if (!arguments.operands().empty())
    throw Error(fmt::format("'{}' is not a flag; see `manalyze --input TRACE --help`", arguments.operands()[0]));
  const MemProfilerSettings settings(arguments);
  const auto analysis = open_trace(*input, arguments);
  const Trace& trace = analysis->trace();
  trace.require_allocations();
  const ProcessId process = analysis->largest_process(pid_of(arguments));
  trace.require_replay(process);
  std::set<uint64_t> snapshots;
  if (arguments.has("report-for-snapshots")) {
    snapshots = settings.snapshot_times(trace.duration());
  } else if (arguments.has("timestamps") || arguments.has("snapshot-interval")) {
    warn("note: snapshots are written only with --report-for-snapshots");
  }

  const std::string output = arguments.text("output-dir").value_or("output");
  JsonFolder folder(output.starts_with('/') ? output : trace.location().folder + '/' + output,
                    arguments.has("compact-json"));
  const BrkRun run = replay_brk_heap(*analysis, process, settings.detection_window, folder.path());
  const JsonShapes shapes(run, trace.stacks(), settings.stack_depth);
  const std::vector<PeakPlan> peaks = plan_peaks(run, settings.peaks, shapes.bytes_per_event());
  warn_of_omissions(run, peaks.size());

  if (arguments.has("clear-output-dir")) folder.clear();
  MemProfilerFiles files(run, shapes, folder);
  files.add_whole_run(arguments);
  for (const uint64_t time : snapshots) files.add_snapshot(time, arguments.has("memory-layout"));
  for (const PeakPlan& peak : peaks) files.add_peak(peak, settings.peaks.before_layout);
  files.write_layouts();
  print(fmt::format("Process {}, samples: {}, peaks: {}. Files written to {}: {}\n", trace.process(process).pid,
                    format_count(run.journal.size()), format_count(run.peaks.size()), printable(folder.path()),
                    format_count(folder.files_written())));
}

}  // namespace

Command memprofiler_command() {
  return {.name = "memprofiler",
          .operands = "--input TRACE",
          .summary = "MemProfiler's flags and JSON files",
          .description =
              "Writes the JSON files of MemProfiler's analyzer for one process: always stack_frame_map.json, "
              "and the events and the layout of each peak of the impact score.",
          .examples = {"manalyze --input tracedata/ --fragmentation --brk-events --flame",
                       "manalyze --input tracedata/ --enable-peak-focus --generate-peak-before-layout"},
          .add_options = add_memprofiler_flags,
          .run = run_memprofiler};
}

}  // namespace mprofiler::analyzer
