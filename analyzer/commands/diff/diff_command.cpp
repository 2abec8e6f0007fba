#include <fmt/core.h>

#include "analyzer/commands/command.h"
#include "analyzer/commands/diff/difference.h"
#include "analyzer/commands/parse_figure.h"

namespace mprofiler::analyzer {
namespace {

constexpr const char* kSideOptions[] = {"at", "from", "to", "pid"};

void add_diff_options(OptionTable& options) {
  options.value("metric,m", "M",
                "What to rank the sites by: any metric of `sites`, or a line of the ledger (default: rss_anon; waste "
                "at the worst moment; bytes with --from or --to)");
  add_moment_option(
      options,
      "the end of the --from/--to span; otherwise the last mark that both traces have; otherwise worst or peak");
  add_scope_options(options);
  options
      .value("svg", "FILE",
             "Also write a differential flame graph of the metric; - writes only that, to standard output")
      .value("top,n", "N", "How many sites to list; 0 is all (default: 20, and all in JSON)");
  add_json_option(options);
  add_trace_options(options);
  options.section("Options for one side only");
  for (const char* side : {"before", "after"}) {
    for (const std::string_view option : kSideOptions) {
      options.value(fmt::format("{}-{}", side, option), option == "pid" ? "PID" : "MOMENT",
                    fmt::format("--{} of the {} side", option, side));
    }
  }
  options.section("Other options");
}

View view_of_side(const Arguments& arguments, const std::string& side) {
  const auto name = [&](const std::string& option) {
    return arguments.has(side + '-' + option) ? side + '-' + option : option;
  };
  View view{arguments.parsed(name("at"), MomentSpec::parse), arguments.parsed(name("from"), MomentSpec::parse),
            arguments.parsed(name("to"), MomentSpec::parse)};
  view.pid = arguments.integer(name("pid"), 1, UINT32_MAX);
  view.source = source_of(arguments).value_or(view.source);
  return view;
}

Figure parse_ranking(const std::string& name) {
  const Figure figure = parse_figure(name);
  if (unit_of(figure) == Unit::ratio) throw Error(fmt::format("{} has no sites; use waste", name_of(figure)));
  // As in `sites`, which also has it of traces without a layout.
  return figure == Figure::live ? Figure::live_bytes : figure;
}

void run_diff(const Arguments& arguments) {
  const std::vector<std::string>& operands = arguments.operands();
  const bool names_phases = std::ranges::any_of(kSideOptions, [&](const std::string& option) {
    return arguments.has("before-" + option) || arguments.has("after-" + option);
  });
  if (operands.size() != 2 && !(operands.size() == 1 && names_phases)) {
    throw Error("two traces are expected, or one with two phases, such as --before-at and --after-at; see --help");
  }
  const bool json = arguments.has("json");
  const size_t top = limit_of(arguments, "top", json ? SIZE_MAX : 20);
  const auto figure = arguments.parsed("metric", parse_ranking);
  Side before{.view = view_of_side(arguments, "before")}, after{.view = view_of_side(arguments, "after")};
  if (figure && is_of_moment(*figure) && !Scope{.source = after.view.source}.is_of_allocator()) {
    throw Error(fmt::format("the metric {} applies only to heap blocks; use peak or unfreed", name_of(*figure)));
  }

  const OpenOptions opening{.prints_labels = !json && arguments.text("svg") != "-"};
  const auto first = open_trace(operands.front(), arguments, opening);
  const auto second = operands.front() == operands.back() ? nullptr : open_trace(operands.back(), arguments, opening);
  if (second) first->share_wrappers(*second);
  before.analysis = first.get();
  after.analysis = second ? second.get() : first.get();
  const Difference difference = take_difference(std::move(before), std::move(after), figure);
  if (const auto path = arguments.text("svg")) {
    Sink out(path);
    write_difference_svg(difference, out);
    out.flush();
    if (path == "-") return;
  }
  print(json ? difference_json(difference, top) : difference_text(difference, top));
}

}  // namespace

Command diff_command() {
  return {
      .name = "diff",
      .operands = "BEFORE AFTER",
      .summary = "What changed, in total and per site",
      .description =
          "Puts the ledgers, totals and sites of two traces side by side. With the options for one side, it also "
          "compares two phases or processes of a single trace.",
      .examples = {"manalyze diff old/ new/ --at mark:steady --svg change.svg", "manalyze diff old/ new/ --metric cpu",
                   "manalyze diff tracedata/ --before-at mark:warm --after-at mark:done",
                   "manalyze diff tracedata/ --metric calls --before-to 10s --after-from 10s"},
      .add_options = add_diff_options,
      .run = run_diff};
}

}  // namespace mprofiler::analyzer
