#include "analyzer/commands/memprofiler/memprofiler_flags.h"

#include <absl/strings/str_split.h>

#include "analyzer/commands/options.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

std::set<uint64_t> parse_timestamps(const std::string& list) {
  std::set<uint64_t> times;
  for (const auto item : absl::StrSplit(list, ',', absl::SkipWhitespace()))
    times.insert(parse_integer(std::string(item), 0, INT64_MAX));
  return times;
}

}  // namespace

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

}  // namespace mprofiler::analyzer
