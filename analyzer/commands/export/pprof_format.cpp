#include "analyzer/analysis/usage.h"
#include "analyzer/commands/command.h"
#include "analyzer/commands/export/format.h"
#include "analyzer/commands/export/live_tally.h"
#include "analyzer/commands/export/pprof_writer.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

// Go's heap profiles set the names of the first two.
PprofProfile::Column column_of(Profile profile) {
  static constexpr std::pair<const char*, const char*> kTypes[] = {
      {"alloc_objects", "count"},     {"alloc_space", "bytes"}, {"peak_space", "bytes"},    {"unfreed_space", "bytes"},
      {"temporary_objects", "count"}, {"waste", "bytes"},       {"live_space", "bytes"},    {"resident_space", "bytes"},
      {"leaked_space", "bytes"},      {"samples", "count"},     {"off_cpu", "nanoseconds"}, {"faults", "count"}};
  const auto [type, unit] = kTypes[static_cast<size_t>(profile.metric)];
  return {type, unit, std::move(profile.stacks)};
}

void add_inuse_columns(const Export& job, uint64_t position, PprofProfile& profile) {
  LiveTally tally(job.analysis.trace(), job.request.scope);
  Replay replay(job.analysis.trace());
  replay.add(tally);
  replay.run_to(position);
  PprofProfile::Column objects{"inuse_objects", "count"}, space{"inuse_space", "bytes"};
  for (const auto& [stack, holding] : tally.by_stack()) {
    objects.weights.push_back({stack, holding.blocks});
    space.weights.push_back({stack, holding.bytes});
  }
  profile.columns.push_back(std::move(objects));
  profile.columns.push_back(std::move(space));
}

// Left out, and not 0, where it cannot be known: a store of many profiles would add the zeros up.
void add_waste_column(const Export& job, const MomentSpec& at, PprofProfile& profile) {
  Profile waste = build_profile_or_warn(job.analysis, {Metric::waste, job.request.scope, at});
  profile.comments.push_back(waste.unknown.empty() ? "waste is at " + at.text()
                                                   : "waste is left out, since " + waste.unknown);
  if (waste.unknown.empty()) profile.columns.push_back(column_of(std::move(waste)));
}

// The usual sample types are always there. --metric chooses the one that opens first, and adds it if need be.
void add_heap_columns(const Export& job, PprofProfile& profile) {
  const Trace& trace = job.analysis.trace();
  const Scope& scope = job.request.scope;
  trace.require_blocks();
  UsageObserver usage(trace, scope);
  LiveTally tally(trace, scope);
  job.analysis.replay({&usage, &tally});
  if (!trace.quality().inspected)
    profile.columns = {column_of(usage.profile(Metric::calls)), column_of(usage.profile(Metric::bytes))};

  const bool has_moment = job.arguments.has("at");
  const bool has_span = job.arguments.has("from") || job.arguments.has("to");
  const bool at_peak = !has_moment || job.request.at.kind == MomentSpec::Kind::peak;
  const uint64_t position = at_peak ? tally.peak_position() : job.analysis.resolve(job.request.at, scope.pid).position;
  add_inuse_columns(job, position, profile);
  profile.comments.push_back("inuse is at " + (at_peak ? "peak" : job.request.at.text()));
  if (scope.source == Scope::Source::heap) {
    // The worst moment of the whole trace may lie outside the span.
    const MomentSpec span_peak{MomentSpec::Kind::event, minus_or_zero(position, 1)};
    add_waste_column(job, has_moment ? job.request.at : has_span ? span_peak : MomentSpec{}, profile);
  }

  profile.default_type = "inuse_space";
  profile.period_type = "space";
  profile.period_unit = "bytes";
  profile.period = std::max<uint64_t>(trace.start().sample_bytes, 1);
  if (!job.arguments.has("metric")) return;
  const Metric metric = job.request.metric;
  const std::string type = column_of({.metric = metric}).type;
  if (std::ranges::count(profile.columns, type, &PprofProfile::Column::type) == 0) {
    if (metric == Metric::waste && scope.source == Scope::Source::heap) return;
    const bool of_moment = is_of_moment(metric);
    if (!of_moment) trace.require_allocations();
    Profile added = of_moment ? build_profile(job.analysis, job.request) : usage.profile(metric);
    if (!added.unknown.empty()) return warn("warning: " + type + " is left out, since " + added.unknown);
    profile.columns.push_back(column_of(std::move(added)));
  }
  profile.default_type = type;
}

}  // namespace

void export_pprof(const Export& job) {
  if (job.out.is_terminal()) throw Error("pprof is a binary format; name a file with -o, such as heap.pb.gz");
  const Trace& trace = job.analysis.trace();
  const Scope& scope = job.request.scope;
  PprofProfile profile{.start = scope.from.time,
                       .duration = minus_or_zero(std::min(scope.to.time, trace.duration()), scope.from.time),
                       .comments = trace.quality().labels};
  profile.comments.push_back(quote_command(trace.start().command));
  if (is_stack_sample(job.request.metric)) {
    profile.columns = {column_of(build_profile(job.analysis, job.request))};
    profile.default_type = profile.period_type = profile.columns[0].type;
    profile.period_unit = profile.columns[0].unit;
    profile.leaf = Stacks::Leaf::as_recorded;
  } else {
    add_heap_columns(job, profile);
  }
  write_pprof(profile, trace, job.arguments.text("output").value_or("-"));
}

}  // namespace mprofiler::analyzer
