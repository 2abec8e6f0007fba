#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "analyzer/commands/command.h"
#include "analyzer/commands/timeline/overlay/overlay.h"
#include "analyzer/commands/timeline/timeline_output.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

constexpr int64_t kNarrowestTimeline = 40;

void add_timeline_options(OptionTable& options) {
  add_span_options(options);
  options.value("series,s", "PATTERN", "Plot only these series; * and ? are wildcards; may repeat")
      .flag("list", "List the series with their figures, without plots")
      .value("correlate", "SERIES", "Rank the other series by their correlation with this one")
      .value("top,n", "N", "How many series to rank; 0 is all (default: 8)")
      .value("width", "N", "Columns (default: the terminal's, or 100)")
      .value("height", "N", "Rows of each plot (default: 6)")
      .flag("ascii", "Draw with ASCII characters only");
  add_json_option(options);
  add_trace_options(options);
  options.section("A benchmark's own series")
      .value("overlay", "FILE", "A CSV file with a time and numbers in each row; may repeat")
      .value("column", "NAME", "Take only this column, by name or number; may repeat")
      .value("time-column", "NAME", "The column of the time, by name or number (default: detected)")
      .value("time-unit", "UNIT", "The unit of plain numbers there: s, ms, us or ns (default: detected, or s)")
      .value("decimal", "CHARACTER", "The decimal separator, . or , (default: detected)")
      .value("overlay-start", "MOMENT", "The moment of the file's time 0 or, if it has dates, of its first row")
      .value("overlay-shift", "TIME", "Move its rows by this much; may be negative, as in --overlay-shift=-2h");
}

double parse_signed_duration(const std::string& text) {
  const bool has_sign = text.starts_with('-') || text.starts_with('+');
  return static_cast<double>(parse_duration(text.substr(has_sign ? 1 : 0))) * (text.starts_with('-') ? -1 : 1);
}

OverlayOptions overlay_options_of(const Arguments& arguments, Analysis& analysis) {
  const logformat::RecordingStart& start = analysis.trace().start();
  OverlayOptions options{.recording = {start.unix_time, start.monotonic_time, analysis.trace().duration()},
                         .columns = arguments.all("column"),
                         .time_column = arguments.text("time-column")};
  options.time_unit = arguments.parsed("time-unit", [](const std::string& unit) {
    const std::optional<double> size = nanoseconds_in(unit);
    if (!size) throw Error(fmt::format("'{}' is not one of s, ms, us, ns, min and h", printable(unit)));
    return *size;
  });
  if (const auto decimal = arguments.text("decimal")) {
    if (*decimal != "." && *decimal != ",") throw Error("--decimal must be . or ,");
    options.decimal = decimal->front();
  }
  if (const auto moment = arguments.parsed("overlay-start", MomentSpec::parse)) {
    options.start = static_cast<double>(analysis.resolve_bound(*moment).time);
  }
  options.shift = arguments.parsed("overlay-shift", parse_signed_duration).value_or(0);
  return options;
}

void add_overlays(Timeline& timeline, const Arguments& arguments, Analysis& analysis) {
  OverlayOptions options = overlay_options_of(arguments, analysis);
  options.recording.duration = std::max(options.recording.duration, to_count(timeline.span.to));
  for (const std::string& path : arguments.all("overlay")) {
    Overlay overlay = read_overlay_file(path, options);
    for (const std::string& remark : overlay.remarks) warn(printable(fmt::format("{}: {}", path, remark)));
    for (Lane& lane : overlay.lanes) timeline.lanes.push_back(std::move(lane));
  }
}

// By label, by source or by name alone.
bool lane_matches(const Lane& lane, const std::string& pattern) {
  for (const std::string& name : {lane.label(), lane.name, lane.source, lane.source + '.' + lane.name}) {
    if (name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0) return true;
  }
  return false;
}

std::vector<size_t> lanes_matching(const Timeline& timeline, const std::string& pattern) {
  std::vector<size_t> found;
  for (size_t index = 0; index < timeline.lanes.size(); ++index) {
    if (lane_matches(timeline.lanes[index], pattern)) found.push_back(index);
  }
  if (found.empty()) throw Error(fmt::format("no series matches '{}'; see them with --list", printable(pattern)));
  return found;
}

// The main figures and the user's own get a plot, and what was asked for when recording gets a line.
LaneView default_view(const Lane& lane, TimeSpan span, std::optional<uint32_t> pid) {
  const auto is_among = [](const std::string& name, std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
  };
  const bool is_main =
      is_among(lane.name, {"live", "waste", "virtual_size", "resident_size", "task-clock", "page-faults"});
  if (is_among(lane.source, {"memory", "cpu", "io"}) && !is_main) return LaneView::named;
  if (is_among(lane.source, {"service", "smaps", "meminfo", "vmstat", "disk", "pressure", "cgroup"}))
    return LaneView::brief;
  if (is_among(lane.source, {"heap", "perf"}) && !is_main) return LaneView::brief;
  const bool is_slight = lane.source == "heap" && lane.peak_in(span) < 64.0 * kKiB;
  const bool is_of_one_process = lane.source == "memory" && lane.pid != 0 && !pid;
  return lane_changes(lane, span) && !is_slight && !is_of_one_process ? LaneView::plotted : LaneView::brief;
}

TimelineLayout layout_of(const Arguments& arguments, const Timeline& timeline) {
  TimelineLayout layout{.is_ascii = arguments.has("ascii"), .top = limit_of(arguments, "top", 8)};
  if (winsize terminal{}; ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col > 0) {
    layout.width = std::max<int64_t>(terminal.ws_col, kNarrowestTimeline);
  }
  layout.width = arguments.integer("width", kNarrowestTimeline, 10'000).value_or(layout.width);
  layout.rows = arguments.integer("height", 2, 200).value_or(layout.rows);
  for (const Lane& lane : timeline.lanes) {
    layout.views.push_back(arguments.has("series") ? LaneView::hidden
                                                   : default_view(lane, timeline.span, pid_of(arguments)));
  }
  for (const std::string& pattern : arguments.all("series")) {
    for (const size_t lane : lanes_matching(timeline, pattern)) layout.views[lane] = LaneView::plotted;
  }
  for (const Ranking& ranking : timeline.rankings) layout.views[ranking.lane] = LaneView::plotted;
  return layout;
}

// Only the heap's lanes take a replay.
bool needs_heap(const Arguments& arguments) {
  for (const std::string& pattern : arguments.all("series")) {
    for (const char* name : {"live", "waste", "allocations"}) {
      if (lane_matches({name, "heap", "", pid_of(arguments).value_or(0)}, pattern)) return true;
    }
  }
  return !arguments.has("series") || arguments.has("overlay") || arguments.has("correlate");
}

void run_timeline(const Arguments& arguments) {
  for (const std::string option : {"column", "time-column", "time-unit", "decimal", "overlay-start", "overlay-shift"}) {
    if (arguments.has(option) && !arguments.has("overlay")) throw Error(fmt::format("--{} needs --overlay", option));
  }
  const auto analysis = open_trace(arguments);
  Timeline timeline = build_timeline(*analysis, scope_of(arguments, *analysis), needs_heap(arguments));
  std::ranges::for_each(timeline.lanes, explain_limits);
  const size_t recorded = timeline.lanes.size();
  if (recorded == 0 && !analysis->trace().quality().traces_allocations) {
    if (analysis->trace().quality().inspected) analysis->trace().require_allocations();
    if (!analysis->trace().end()) throw Unsupported("the trace holds no samples so far; it is written once a second");
    throw Unsupported("the trace has no counters, probes or allocations; record without --no-probes");
  }
  add_overlays(timeline, arguments, *analysis);
  for (size_t lane = recorded; lane < timeline.lanes.size(); ++lane) {
    timeline.rankings.push_back(rank_by_correlation(timeline, lane));
  }
  for (const std::string& pattern : arguments.all("correlate")) {
    for (const size_t lane : lanes_matching(timeline, pattern)) {
      if (lane < recorded) timeline.rankings.push_back(rank_by_correlation(timeline, lane));
    }
  }
  const TimelineLayout layout = layout_of(arguments, timeline);
  print(arguments.has("json")   ? timeline_json(timeline, layout, analysis->trace().quality())
        : arguments.has("list") ? timeline_listing(timeline, layout)
                                : timeline_text(timeline, layout));
}

}  // namespace

Command timeline_command() {
  return {
      .name = "timeline",
      .summary = "The heap, counters and probes on one time axis, plotted in the terminal",
      .description = "Plots the series of a trace. Running totals are drawn as rates; for times, 100% is one CPU.",
      .examples = {"manalyze timeline tracedata/", "manalyze timeline tracedata/ --series 'memory.*' --from mark:warm",
                   "manalyze timeline tracedata/ --overlay latency.csv"},
      .add_options = add_timeline_options,
      .run = run_timeline};
}

}  // namespace mprofiler::analyzer
