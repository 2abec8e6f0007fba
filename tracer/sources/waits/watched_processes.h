// The processes and threads whose waits are recorded, and their memory as far as waits need it.
#pragma once

#include <memory>

#include "tracer/sources/perf/sample_stacks.h"
#include "tracer/sources/waits/frame_pointer.h"
#include "tracer/sources/waits/wait_log.h"
#include "tracer/sources/waits/wait_reasons.h"

namespace mprofiler::tracer {

struct WatchedProcess {
  using Role = logformat::WaitProcess::Role;

  logformat::WaitProcess record;
  std::map<pid_t, logformat::WaitThread> threads;
  bool awaits_exec = false;  // a launched target that is still a copy of the tracer
  bool has_ended = false;
  uint32_t image = 0;  // counts its calls to exec

  std::vector<MapsLine> maps;
  uint64_t maps_time = 0, image_time = 0;
  Throttle maps_throttle{kMillisecond, 20};

  pid_t pid() const { return static_cast<pid_t>(record.pid); }
  bool is_in_tree() const { return record.role != Role::discovered; }
};

// A process stays valid for as long as someone has it, even once its pid belongs to another.
using WatchedProcessPtr = std::shared_ptr<WatchedProcess>;

class WatchedProcesses {
 public:
  explicit WatchedProcesses(WaitLog& wait_log)
      : wait_log_(wait_log), stacks_(wait_log.recording()), frame_pointers_(stacks_) {}

  // Replaces a process that had this pid. `name` is for one that is already gone.
  WatchedProcessPtr add(pid_t pid, WatchedProcess::Role role, std::string_view name = "");
  // Also finds one that has just ended.
  WatchedProcessPtr find(pid_t pid) const;
  std::vector<WatchedProcessPtr> living() const;
  // Those added since the last call.
  std::vector<WatchedProcessPtr> take_new() { return std::exchange(new_, {}); }
  void note_exec(WatchedProcess& process);
  // Drops those that had ended by the previous call.
  void sweep();

  // Adds the thread, or follows a change of its name.
  WaitThreadId thread_of(WatchedProcess& process, pid_t tid, std::string_view name);

  // Null if nothing is mapped there. Valid until the next call for that process.
  const MapsLine* mapping_at(WatchedProcess& process, uint64_t address);
  // `bytes` start at the call's stack pointer.
  StackId stack_of(WatchedProcess& process, wait_call call, std::string_view bytes);
  // Of a thread that is asleep in `call`.
  StackId read_stack(WatchedProcess& process, const wait_call& call);

 private:
  void read_mappings(WatchedProcess& process);
  void describe(WatchedProcess& process, std::string_view name);

  WaitLog& wait_log_;
  SampleStacks stacks_;
  FramePointerSearch frame_pointers_;
  absl::flat_hash_map<pid_t, WatchedProcessPtr> by_pid_;
  std::vector<WatchedProcessPtr> new_, ended_;
};

}  // namespace mprofiler::tracer
