#pragma once

#include <string>
#include <string_view>

#include "analyzer/trace/basics.h"

namespace mprofiler::analyzer {

// A moment as the user names it.
struct MomentSpec {
  enum class Kind { sustained, peak, worst, exit, mark, event, time };
  Kind kind = Kind::worst;
  uint64_t number = 0;  // an event's index, or nanoseconds
  std::string mark;     // NAME is the last mark of that name, and NAME#N the Nth

  // "sustained", "peak", "worst", "exit", "mark:NAME", "event:N" or a time. Throws Error.
  static MomentSpec parse(std::string_view text);
  // What parse reads back.
  std::string text() const;
};

// A place in a trace, and the process that is looked at there.
struct Moment {
  ProcessId process{};
  uint64_t position = 0;  // how many events have happened: `event:N` is N + 1
  uint64_t time = 0;
};

}  // namespace mprofiler::analyzer
