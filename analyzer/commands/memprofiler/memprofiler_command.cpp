#include <fmt/core.h>

#include "analyzer/commands/command.h"
#include "analyzer/commands/memprofiler/memprofiler_flags.h"
#include "analyzer/commands/options.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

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
  trace.require_layout(process);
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
