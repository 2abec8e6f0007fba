#include "analyzer/commands/command.h"
#include "analyzer/commands/replay_options.h"
#include "analyzer/commands/whatif/comparison_output.h"
#include "analyzer/whatif/saved_result.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

void add_whatif_options(OptionTable& options) {
  add_moment_option(options);
  add_pid_option(options);
  options
      .value(
          "candidate,c", "SPEC",
          "ALLOCATOR[:KEY=VALUE,...]; may repeat. ALLOCATOR is glibc, jemalloc, mimalloc, tcmalloc or the path of a "
          "library. KEY is one of its settings, an environment variable in capitals, pool, or malloc_trim (a period, "
          "or once)")
      .value("pool", "SITE", "Try a separate pool for this site (a function, a file or FILE:LINE); may repeat")
      .flag("all", "Try the usual candidates as well as the named ones")
      .value("baseline", "SPEC",
             "The allocator and settings that the program ran with, if the trace does not show them")
      .value("pace", "PACE", "fast, or recorded for allocators that release memory after a delay (default: fast)");
  add_run_options(options);
  add_json_option(options);
  add_trace_options(options);
}

bool parse_pace(const std::string& text) {
  if (text != "fast" && text != "recorded") throw Error("'" + text + "' is neither fast nor recorded");
  return text == "recorded";
}

whatif::Request whatif_request_of(const Arguments& arguments) {
  whatif::Request request{.pools = arguments.all("pool"),
                          .baseline = arguments.parsed("baseline", whatif::Candidate::parse),
                          .run = run_options_of(arguments)};
  request.run.keeps_pace = arguments.parsed("pace", parse_pace).value_or(false);
  for (const std::string& text : arguments.all("candidate"))
    request.candidates.push_back(whatif::Candidate::parse(text));
  request.adds_usual = arguments.has("all") || (request.candidates.empty() && request.pools.empty());
  return request;
}

std::vector<std::string> named_sites(const whatif::Request& request) {
  std::vector<std::string> patterns = request.pools;
  for (const whatif::Candidate& candidate : request.candidates)
    std::ranges::copy(candidate.pools, std::back_inserter(patterns));
  return patterns;
}

bool save_for_report(const Trace& trace, const std::string& json) {
  try {
    whatif::save_result(trace, "whatif", json);
    return true;
  } catch (const Error& error) {
    warn(std::string("warning: the report will not show this result: ") + error.what());
    return false;
  }
}

void run_whatif(const Arguments& arguments) {
  whatif::Request request = whatif_request_of(arguments);
  const MomentSpec spec = moment_of(arguments);
  const auto analysis = open_trace(arguments, {.more_kept_sites = named_sites(request)});
  request.moment = analysis->resolve(spec, pid_of(arguments));
  const whatif::Comparison comparison = whatif::compare(*analysis, request);
  const Trace& trace = analysis->trace();
  const std::string json = comparison_json(comparison, trace);
  const bool is_saved = save_for_report(trace, json);
  if (arguments.has("json")) return print(json);
  print(comparison_text(comparison, trace));
  if (is_saved)
    print("\nFor the curves, write the report again: " + quote_command({"manalyze", trace.location().folder}) + '\n');
}

}  // namespace

Command whatif_command() {
  return {.name = "whatif",
          .summary = "RSS of the same allocations under other allocators and settings",
          .description =
              "Replays one process's recorded calls against real allocators, and measures the RSS of each. Unless you "
              "name candidates, it tries glibc's main settings, jemalloc, mimalloc, tcmalloc, and a pool for the most "
              "blamed sites. The recorded allocator is always replayed too, which shows the error.",
          .examples = {"manalyze whatif tracedata/ --at mark:steady",
                       "manalyze whatif tracedata/ -c glibc:arena_max=2,malloc_trim=5s --pool add_record",
                       "manalyze whatif tracedata/ -c jemalloc:dirty_decay_ms=1000 --pace recorded",
                       "manalyze whatif tracedata/ -c /opt/lib/libmine.so:MINE_CACHE=0"},
          .add_options = add_whatif_options,
          .run = run_whatif};
}

}  // namespace mprofiler::analyzer
