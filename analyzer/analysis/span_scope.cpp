#include "analyzer/analysis/span_scope.h"

#include <fmt/core.h>

#include "logformat/log/probe_records.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {

Scope span_scope(Analysis& analysis, Scope::Source source, std::optional<uint32_t> pid,
                 const std::optional<MomentSpec>& from, const std::optional<MomentSpec>& to) {
  using Kind = MomentSpec::Kind;
  const Trace& trace = analysis.trace();
  if (source == Scope::Source::objects && !trace.has_objects()) {
    throw Unsupported(
        "the trace has none of Python's objects: it is not of CPython with pymalloc, or was recorded with --no-python");
  }
  // Without allocation events, stack samples can be of processes that the trace has no record of.
  if (pid && trace.has_blocks()) analysis.require_pid(pid);
  // A trace that was cut short does not know its end, and its results are labelled anyway.
  if (from && trace.end() &&
      ((from->kind == Kind::time && from->number > trace.duration()) ||
       (from->kind == Kind::event && from->number >= trace.event_count()))) {
    throw Unsupported(fmt::format("--from {} is past the end of the recording, which lasts {} and has {} events",
                                  from->text(), format_duration(trace.duration()), format_count(trace.event_count())));
  }
  Scope scope{.source = source, .pid = pid};
  if (from) scope.from = analysis.resolve_bound(*from, pid);
  if (to) scope.to = analysis.resolve_bound(*to, pid);
  if (scope.from.position > scope.to.position || scope.from.time > scope.to.time) {
    throw Error("--from is later than --to");
  }
  return scope;
}

Scope scope_of_program(const Trace& trace, ProcessId id) {
  const logformat::Process& process = trace.process(id);
  Scope scope{.pid = process.pid};
  const auto divide_at = [&](uint32_t pid, uint64_t time) {
    if (pid != process.pid) return;
    if (time <= process.start_time) scope.from.time = std::max(scope.from.time, time);
    if (time > process.start_time) scope.to.time = std::min(scope.to.time, time);
  };
  trace.log().for_each<logformat::Exec>([&](const logformat::Exec& exec) { divide_at(exec.pid, exec.time); });
  if (trace.log().count(logformat::Exec::kKind) != 0) return scope;
  // Without those records, the start of a later program is the closest that is known.
  for (const logformat::Process& later : std::span(trace.processes()).subspan(1)) {
    if (later.origin == logformat::Process::Origin::exec) divide_at(later.pid, later.start_time);
  }
  return scope;
}

}  // namespace mprofiler::analyzer
