#include <fmt/core.h>

#include "analyzer/commands/command.h"
#include "analyzer/render/waits/wait_output.h"

namespace mprofiler::analyzer {
namespace {

void add_waits_options(OptionTable& options) {
  add_span_options(options);
  options.value("split", "MOMENT", "Compare the phase before this moment with the one after it")
      .value("before", "FROM..TO", "Compare this phase with that of --after; either end may be left out")
      .value("after", "FROM..TO", "The second phase")
      .value("compare", "HOW", "totals or rates (default: totals for two whole runs of a command, otherwise rates)")
      .value("top,n", "N", "How many entries to list; 0 is all (default: 10, and all in JSON)");
  add_json_option(options);
  add_trace_options(options);
}

// A trace with the part of it that is asked for.
class WaitPhase {
 public:
  // `own_option` is "before" or "after" in a comparison, and otherwise empty.
  WaitPhase(Analysis& analysis, const Arguments& arguments, const std::string& own_option)
      : waits_(analysis.trace()),
        scope_(scope_for(analysis, arguments, own_option)),
        tally_(tally_waits(waits_, scope_)),
        names_(analysis, waits_, tally_) {
    if (tally_.duration() == 0 && !is_unbounded()) {
      throw Error(fmt::format("nothing was recorded in the {}; choose other moments",
                              own_option.empty() ? "span" : "phase '" + own_option + "'"));
    }
  }

  const WaitNames& names() const { return names_; }

  bool is_whole_run() const {
    const auto& end = waits_.trace().end();
    const bool has_ended = end && end->reason == logformat::RecordingEnd::Reason::target_ended;
    return is_unbounded() && has_ended && !waits_.trace().quality().attached_late;
  }

 private:
  bool is_unbounded() const { return scope_.from == 0 && scope_.to == UINT64_MAX; }

  WaitScope scope_for(Analysis& analysis, const Arguments& arguments, const std::string& own_option) const {
    const auto time_of = [&](const std::string& text) { return analysis.resolve_bound(MomentSpec::parse(text)).time; };
    const auto time_of_option = [&](const std::string& name) -> std::optional<uint64_t> {
      const auto moment = arguments.parsed(name, MomentSpec::parse);
      return moment ? std::optional(analysis.resolve_bound(*moment).time) : std::nullopt;
    };
    WaitScope scope{time_of_option("from").value_or(0), time_of_option("to").value_or(UINT64_MAX), pid_of(arguments)};
    if (const auto split = time_of_option("split")) (own_option == "before" ? scope.to : scope.from) = *split;
    if (const auto span = arguments.text(own_option)) {
      const size_t dots = span->find("..");
      if (dots == std::string::npos) {
        throw Error(fmt::format("--{}: '{}' is not a phase; write it as 1s..2s or mark:a..mark:b", own_option, *span));
      }
      if (dots > 0) scope.from = time_of(span->substr(0, dots));
      if (dots + 2 < span->size()) scope.to = time_of(span->substr(dots + 2));
    }
    const auto has_pid = [&](const logformat::WaitProcess& process) { return process.pid == scope.pid; };
    if (scope.pid && std::ranges::none_of(waits_.processes(), has_pid)) {
      throw Error(fmt::format("no waits of process {} were recorded; leave out --pid to see which were", *scope.pid));
    }
    return scope;
  }

  WaitTrace waits_;
  WaitScope scope_;
  WaitTally tally_;
  WaitNames names_;
};

void check_phase_options(const Arguments& arguments) {
  const size_t traces = arguments.operands().size();
  if (traces == 0 || traces > 2) throw Error("name one trace, or two to compare them; see --help");
  if (arguments.has("split") && (traces == 2 || arguments.has("before") || arguments.has("after"))) {
    throw Error("--split divides one trace; it cannot be combined with a second trace, --before or --after");
  }
  if (traces == 1 && arguments.has("before") != arguments.has("after")) {
    throw Error("to compare two phases of one trace, give both --before and --after");
  }
  const std::string how = arguments.text("compare").value_or("rates");
  if (how != "rates" && how != "totals") throw Error(fmt::format("--compare: '{}' is neither totals nor rates", how));
}

void run_waits(const Arguments& arguments) {
  check_phase_options(arguments);
  const bool json = arguments.has("json");
  const size_t top = limit_of(arguments, "top", json ? SIZE_MAX : 10);
  const auto first = open_trace(arguments.operands().front(), arguments);
  const auto second = arguments.operands().size() == 2 ? open_trace(arguments.operands().back(), arguments) : nullptr;
  if (!second && !arguments.has("split") && !arguments.has("before")) {
    const WaitPhase phase(*first, arguments, "");
    return print(json ? waits_json(phase.names(), top) : waits_text(phase.names(), top));
  }

  const WaitPhase before(*first, arguments, "before"), after(second ? *second : *first, arguments, "after");
  // Two runs of a command do the same work in different times. Two phases of a server differ in length by chance.
  const bool are_runs = before.is_whole_run() && after.is_whole_run();
  const bool by_rate = arguments.text("compare").value_or(are_runs ? "totals" : "rates") == "rates";
  const std::pair durations(before.names().tally().duration(), after.names().tally().duration());
  const auto before_groups = group_waits(before.names(), true), after_groups = group_waits(after.names(), true);
  const ComparedWaits compared{
      before.names(), after.names(),
      compare_waits(before_groups, after_groups, by_rate ? std::optional(durations) : std::nullopt)};
  print(json ? wait_changes_json(compared, top) : wait_changes_text(compared, top));
}

}  // namespace

Command waits_command() {
  return {.name = "waits",
          .operands = "TRACE [AFTER]",
          .summary = "Which threads waited, on what, and who woke them",
          .description =
              "Lists the largest waits of a trace that was recorded with --waits. With two traces or two phases, it "
              "ranks what grew, which is where to look for the cause of a slowdown.",
          .examples = {"manalyze waits tracedata/", "manalyze waits tracedata/ --split mark:slow",
                       "manalyze waits tracedata/ --before 1s..5s --after 20s..", "manalyze waits fast/ slow/"},
          .add_options = add_waits_options,
          .run = run_waits};
}

}  // namespace mprofiler::analyzer
