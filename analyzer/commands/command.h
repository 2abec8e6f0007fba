// A command of manalyze. To add one, give it a folder in commands/ and list it in app/dispatch.cpp.
// sites/sites_command.cpp is a short example, and options.h has the shared options.
//
// A command that returns gives exit status 0. To give another it throws: CheckFailed 1, Error 2, Unsupported 3.
#pragma once

#include <functional>

#include "analyzer/replay/analysis.h"
#include "logformat/support/command_line.h"

namespace mprofiler::analyzer {

// The command has printed its verdict; nothing more is printed.
class CheckFailed : public std::exception {};

struct Command {
  std::string name;
  std::string operands = "TRACE";  // as shown in the usage line
  std::string summary;             // one short line
  std::string description;         // for its --help; may be empty
  std::vector<std::string> examples;
  std::function<void(OptionTable&)> add_options;  // --help is added for it
  std::function<void(const Arguments&)> run;
};

}  // namespace mprofiler::analyzer
