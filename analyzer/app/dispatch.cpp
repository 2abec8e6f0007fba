#include "analyzer/app/dispatch.h"

#include <fmt/core.h>
#include <unistd.h>

#include "analyzer/commands/command.h"
#include "analyzer/render/table.h"

namespace mprofiler::analyzer {

// Each is defined in the folder of its name under commands/.
Command advise_command();
Command check_command();
Command diff_command();
Command events_command();
Command export_command();
Command faults_command();
Command history_command();
Command leaks_command();
Command memprofiler_command();
Command report_command();
Command serve_command();
Command sites_command();
Command snapshot_command();
Command summary_command();
Command timeline_command();
Command top_command();
Command waits_command();
Command whatif_command();

// What `manalyze TRACE` runs: the summary, which then also writes the report.
Command summary_with_report_command();

namespace {

// In the order of --help.
std::vector<Command> all_commands() {
  return {advise_command(), check_command(),   diff_command(),     events_command(),      export_command(),
          faults_command(), history_command(), leaks_command(),    memprofiler_command(), report_command(),
          serve_command(),  sites_command(),   snapshot_command(), summary_command(),     timeline_command(),
          top_command(),    waits_command(),   whatif_command()};
}

// This command has no name on the command line: it takes every one that holds --input.
constexpr const char* kLegacyCommand = "memprofiler";

std::string examples_text(const std::vector<std::string>& examples) {
  std::string text = examples.empty() ? "" : "\nExamples:\n";
  for (const std::string& example : examples) text += "  " + example + '\n';
  return text;
}

std::string general_help(const std::vector<Command>& commands) {
  Table table{"ll"};
  std::string legacy;
  for (const Command& command : commands) {
    if (command.name == kLegacyCommand) legacy = "       manalyze --input TRACE [FLAG...]    " + command.summary + '\n';
    if (command.name != kLegacyCommand) table.add({command.name + ' ' + command.operands, command.summary});
  }
  return fmt::format(
      "Usage: manalyze TRACE                      The summary, and TRACE/output/report.html\n"
      "       manalyze COMMAND [OPTION...] TRACE  See `manalyze COMMAND --help`\n{}"
      "       manalyze --version\n"
      "\nExplains the memory of a program that mprofiler recorded. TRACE is a trace folder, its\n"
      "memory.profile, or a folder that contains traces, in which case the newest is used.\n"
      "The first form takes the options of summary, and `manalyze --input --help` lists the flags.\n"
      "\nCommands:\n{}{}"
      "\nExit status: 0 done; 1 a check failed; 2 bad usage or no readable trace; 3 the trace cannot\n"
      "support the answer.\n",
      legacy, table.text(),
      examples_text({"manalyze tracedata/", "manalyze snapshot tracedata/ --at mark:steady",
                     "manalyze sites tracedata/ --metric unfreed --alloc-fn 'xmalloc*'",
                     "manalyze export tracedata/ --format folded --metric peak"}));
}

void run_command(const Command& command, const std::vector<std::string>& words) {
  OptionTable options;
  if (command.add_options) command.add_options(options);
  options.flag("help,h", "Print this help");
  const Arguments arguments = options.parse(words);
  if (!arguments.has("help")) return command.run(arguments);
  const std::string name = command.name == kLegacyCommand ? "" : command.name + ' ';
  print(fmt::format("Usage: manalyze {}[OPTION...] {}\n\n{}{}{}", name, command.operands,
                    wrap_paragraph(command.description.empty() ? command.summary + '.' : command.description),
                    options.help(), examples_text(command.examples)));
}

void dispatch(const std::vector<std::string>& words) {
  if (words.empty()) throw Error("no trace was given; try `manalyze tracedata/`, or see --help");
  const std::vector<Command> commands = all_commands();
  const auto find = [&](const std::string& name) {
    const auto found = std::ranges::find(commands, name, &Command::name);
    return found == commands.end() ? nullptr : &*found;
  };
  const auto holds = [&](const std::string& option) {
    return std::ranges::any_of(
        words, [&](const std::string& word) { return word == option || word.starts_with(option + '='); });
  };

  if (const Command* command = find(words[0]); command != nullptr && command->name != kLegacyCommand) {
    return run_command(*command, {words.begin() + 1, words.end()});
  }
  if (words == std::vector<std::string>{"--input", "--help"}) return run_command(*find(kLegacyCommand), {"--help"});
  if (holds("--input")) return run_command(*find(kLegacyCommand), words);
  if (words[0] == "help" && words.size() == 2 && find(words[1]) != nullptr)
    return run_command(*find(words[1]), {"--help"});
  if (holds("--help") || holds("-h") || words[0] == "help") return print(general_help(commands));
  if (holds("--version")) return print("manalyze " MPROFILER_VERSION "\n");
  if (!words[0].starts_with('-') && words[0].find('/') == std::string::npos && access(words[0].c_str(), F_OK) != 0) {
    throw Error(fmt::format("'{}' is neither a command nor a trace; see --help", words[0]));
  }
  if (words.size() > 1 && find(words[1]) != nullptr && access(words[1].c_str(), F_OK) != 0 &&
      (words[0] == "--json" || !words[0].starts_with('-'))) {
    throw Error(fmt::format("the command comes first: manalyze {} {}", words[1], words[0]));
  }
  run_command(summary_with_report_command(), words);
}

}  // namespace

int run_manalyze(const std::vector<std::string>& words) {
  try {
    dispatch(words);
    return 0;
  } catch (const CheckFailed&) {
    return 1;
  } catch (const Unsupported& error) {
    warn(error.what());
    return 3;
  } catch (const logformat::FormatError& error) {
    warn(std::string("cannot read the trace: ") + error.what());
  } catch (const std::bad_alloc&) {
    warn("out of memory");
  } catch (const std::exception& error) {
    warn(error.what());
  }
  return 2;
}

}  // namespace mprofiler::analyzer
