// The frames of code that lies in no module. They get their names when the recording ends, from the perf map files of
// their processes: the JVM writes its file only as it exits. Thread-safe.
#pragma once

#include <map>

#include "tracer/symbols/stack_interner.h"

namespace mprofiler::tracer {

class GeneratedCode {
 public:
  explicit GeneratedCode(StackInterner& stacks) : stacks_(stacks) {}

  logformat::FrameId frame_at(pid_t pid, uint64_t address);

  // Adds the symbols. Returns a notice for each kind of runtime that could have written a file, and has not.
  std::vector<std::string> name_frames(logformat::LogWriter& log);

 private:
  struct Seen {
    logformat::FrameId frame{};
    uint64_t map_bytes = 0;
  };
  struct Process {
    std::string executable, map_name;
    Descriptor own_folder;  // its /tmp, if that is not the tracer's
    uid_t owner = 0;
    time_t started = 0;
    std::map<uint64_t, Seen> addresses;

    Descriptor open_map() const;
  };

  static Process look_at(pid_t pid);

  StackInterner& stacks_;
  std::mutex mutex_;
  std::map<pid_t, Process> processes_;
};

}  // namespace mprofiler::tracer
