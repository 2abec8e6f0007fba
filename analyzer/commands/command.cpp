#include "analyzer/commands/command.h"

#include <fmt/core.h>

#include "analyzer/analysis/span_scope.h"
#include "analyzer/commands/text_file.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {

void add_trace_options(OptionTable& options) {
  options
      .value("alloc-fn", "PATTERN",
             "Treat this function as part of the allocator, so that its caller is the site; * and ? are wildcards; may "
             "repeat")
      .value("alloc-fn-file", "FILE", "Read --alloc-fn patterns from this file, one on each line; may repeat")
      .value("site-fn", "PATTERN",
             "Keep this function as a site although it behaves like a wrapper; '*' keeps all; may repeat")
      .value("suppressions", "FILE",
             "Known leaks to leave out of `unfreed` and `leaked`, as leak:PATTERN lines; may repeat")
      .flag("no-cache", "Neither read nor write the checkpoints in the trace's folder");
}

std::unique_ptr<Analysis> open_trace(const std::string& path, const Arguments& arguments, const OpenOptions& opening) {
  AnalysisOptions options{arguments.all("alloc-fn"), !arguments.has("no-cache"), true};
  std::ranges::copy(read_wrappers(arguments.all("alloc-fn-file")), std::back_inserter(options.wrappers));
  std::ranges::copy(opening.more_wrappers, std::back_inserter(options.wrappers));
  options.suppressions = read_suppressions(arguments.all("suppressions"));
  std::ranges::copy(opening.more_suppressions, std::back_inserter(options.suppressions));
  options.kept_sites = arguments.all("site-fn");
  std::ranges::copy(opening.more_kept_sites, std::back_inserter(options.kept_sites));
  options.leaves_out_objects = opening.leaves_out_objects;
  const logformat::TraceLocation location = logformat::locate_trace(path);
  if (location.was_searched) warn("reading " + location.folder);
  auto analysis = std::make_unique<Analysis>(location, options);

  constexpr size_t kNotices = 10;
  const Quality& quality = analysis->trace().quality();
  for (const std::string& label : quality.labels) {
    // What needs allocations refuses such a trace, and nothing else is the worse for it.
    if (!opening.prints_labels && label != kUntracedLabel) warn("warning: " + label);
  }
  for (size_t index = 0; index < std::min(quality.notices.size(), kNotices); ++index) {
    warn("note: " + quality.notices[index]);
  }
  if (quality.notices.size() > kNotices) warn("note: `manalyze summary --json` lists more notes");
  return analysis;
}

std::unique_ptr<Analysis> open_trace(const Arguments& arguments, const OpenOptions& opening) {
  const std::vector<std::string>& operands = arguments.operands();
  if (operands.empty()) throw Error("no trace was given; see --help");
  if (operands.size() > 1)
    throw Error(fmt::format("one trace is expected, but '{}' follows it; see --help", operands[1]));
  return open_trace(operands[0], arguments, opening);
}

void add_json_option(OptionTable& options) { options.flag("json", "Print JSON, with sizes in bytes and times in ns"); }

void add_pid_option(OptionTable& options) { options.value("pid", "PID", "Look at this process only"); }

std::optional<uint32_t> pid_of(const Arguments& arguments) {
  const auto pid = arguments.integer("pid", 1, UINT32_MAX);
  return pid ? std::optional<uint32_t>(*pid) : std::nullopt;
}

void add_moment_option(OptionTable& options, const std::string& otherwise) {
  options.value("at", "MOMENT",
                "sustained (most memory while at work), peak (most live bytes), worst (most waste), exit, mark:NAME, "
                "event:N, or a time such as 1.5s "
                "(default: " +
                    otherwise + ")");
}

MomentSpec moment_of(const Arguments& arguments, const std::string& otherwise) {
  return arguments.parsed("at", MomentSpec::parse).value_or(MomentSpec::parse(otherwise));
}

void add_span_options(OptionTable& options) {
  add_pid_option(options);
  options.value("from", "MOMENT", "Leave out what happened before this moment")
      .value("to", "MOMENT", "Leave out what happened after this moment");
}

void add_scope_options(OptionTable& options) {
  add_span_options(options);
  options.flag("mappings", "Count the program's own mmap, mremap and sbrk calls instead of heap blocks")
      .flag("pools", "Count the blocks of pools that the program reports through mprofiler.h")
      .flag("python-objects", "Count Python's small objects instead of malloc's blocks");
}

std::optional<Scope::Source> source_of(const Arguments& arguments) {
  if (arguments.has("mappings") && arguments.has("pools")) throw Error("--mappings and --pools exclude each other");
  if (arguments.has("python-objects")) {
    if (arguments.has("mappings") || arguments.has("pools"))
      throw Error("--python-objects excludes --mappings and --pools");
    return Scope::Source::objects;
  }
  if (arguments.has("mappings")) return Scope::Source::mappings;
  return arguments.has("pools") ? std::optional(Scope::Source::pools) : std::nullopt;
}

Scope scope_of(const Arguments& arguments, Analysis& analysis) {
  return span_scope(analysis, source_of(arguments).value_or(Scope::Source::heap), pid_of(arguments),
                    arguments.parsed("from", MomentSpec::parse), arguments.parsed("to", MomentSpec::parse));
}

void add_profile_options(OptionTable& options, Metric otherwise) {
  options.value(
      "metric,m", "M",
      fmt::format(
          "calls, bytes, peak, unfreed, temporary; waste, live, resident or leaked at --at; cpu, off-cpu or faults "
          "(default: {})",
          name_of(otherwise)));
  add_moment_option(options);
  add_scope_options(options);
}

ProfileRequest profile_request_of(const Arguments& arguments, Analysis& analysis, Metric otherwise) {
  const Trace& trace = analysis.trace();
  if (!trace.quality().traces_allocations && trace.log().count(logformat::StackSample::kKind) != 0)
    otherwise = Metric::cpu;
  if (trace.quality().inspected) otherwise = Metric::live;
  const Metric metric = arguments.parsed("metric", parse_metric).value_or(otherwise);
  ProfileRequest request{metric, scope_of(arguments, analysis),
                         moment_of(arguments, metric == Metric::live ? "peak" : "worst"), arguments.has("at")};
  if (is_of_moment(metric) && (arguments.has("from") || arguments.has("to"))) {
    throw Error(
        fmt::format("the metric {} describes one moment: choose it with --at, not --from or --to", name_of(metric)));
  }
  return request;
}

void refuse_unused_moment(const Arguments& arguments, Metric metric) {
  if (arguments.has("at") && !is_of_moment(metric)) {
    throw Error("--at needs --metric waste, live, resident or leaked; for other metrics use --from and --to");
  }
}

Profile build_profile_or_warn(Analysis& analysis, const ProfileRequest& request) {
  if (request.metric == Metric::waste) {
    const bool is_worst = request.at.kind == MomentSpec::Kind::worst;
    const ProcessId process = is_worst ? analysis.largest_process(request.scope.pid)
                                       : analysis.resolve(request.at, request.scope.pid).process;
    if (const auto reason = analysis.trace().why_no_layout(process)) {
      warn("warning: waste is left out, since " + *reason);
      return {.metric = request.metric, .unknown = *reason};
    }
  }
  Profile profile = build_profile(analysis, request);
  if (!profile.unknown.empty())
    warn(fmt::format("warning: {} is left out, since {}", name_of(profile.metric), profile.unknown));
  return profile;
}

void add_page_options(OptionTable& options) {
  options.value("at", "MOMENT", "Open at this moment, in full detail; may repeat (default: sustained)");
  add_pid_option(options);
  add_trace_options(options);
}

std::vector<Moment> chosen_moments(const Arguments& arguments, Analysis& analysis) {
  const std::optional<uint32_t> pid = pid_of(arguments);
  std::vector<Moment> moments;
  for (const std::string& text : arguments.all("at")) {
    moments.push_back(analysis.nearest_heap(analysis.resolve(MomentSpec::parse(text), pid)));
  }
  if (moments.empty() && pid) {
    const ProcessId id = analysis.largest_process(pid);
    const ProcessOverview& process = analysis.overview().processes[index_of(id)];
    moments.push_back(analysis.trace().why_no_layout(id) ? process.peak
                                                         : analysis.resolve({MomentSpec::Kind::sustained}, pid));
  }
  return moments;
}

size_t limit_of(const Arguments& arguments, const std::string& name, size_t otherwise) {
  const auto limit = arguments.integer(name);
  return !limit ? otherwise : *limit == 0 ? SIZE_MAX : *limit;
}

}  // namespace mprofiler::analyzer
