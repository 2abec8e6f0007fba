// One program image under the ptrace back end: turns its threads' system call stops into events.
#pragma once

#include "tracer/targets/process_table.h"
#include "tracer/targets/ptrace/event_queue.h"
#include "tracer/targets/ptrace/hook_set.h"
#include "tracer/unwind/process_unwinder.h"

namespace mprofiler::tracer {

class TracedImage {
 public:
  // Wraps the allocator. All threads must be stopped, and `tracee` fit to be borrowed. Throws Error.
  TracedImage(ProcessTable& processes, pid_t pid, Tracee tracee, logformat::Process::Origin origin);
  // A child that `parent` has just forked. Throws Error.
  TracedImage(TracedImage& parent, pid_t pid);
  TracedImage(const TracedImage&) = delete;
  ~TracedImage();

  pid_t pid() const { return pid_; }
  const ProcessMemory& memory() const { return memory_; }
  const HookSet& hooks() const { return hooks_; }
  void remove_hooks() { hooks_.remove(memory_); }

  // The thread is stopped on its way into a system call. True if that was a trampoline's report.
  bool take_report(Tracee tracee, const Registers& registers);
  // Whether the other two care about a system call.
  static bool watches(long system_call);
  void before_system_call(Tracee tracee, const Registers& registers);
  void after_system_call(Tracee tracee, const Registers& registers);
  void thread_ended(pid_t tid);

 private:
  struct CallStack {
    std::vector<uint64_t> frames;  // innermost first, from the caller of the outermost wrapped function on
    bool is_in_allocator = false;  // a wrapped call was already under way
  };
  struct Report {
    const HookSet::Point& point;
    ReportFrame frame;
    const Registers& registers;
    logformat::Event event;  // with its time, thread and call

    uint64_t argument(char letter, uint64_t otherwise = 0) const;
    uint64_t size() const;
  };

  void start(logformat::Process record);
  void refresh_modules();
  void hook_new_modules(Tracee tracee);
  void hook_module(Tracee tracee, const MappedModule& module, const ModuleAllocator& allocator);

  CallStack unwind(const Registers& registers, bool needs_frames);
  logformat::StackId intern(const CallStack& stack);
  logformat::Event new_event(pid_t tid, const Registers& registers);

  void record_release(const Report& report);
  void record_result(const Report& report);
  void record_allocation(const Report& report, uint64_t block, const CallStack& stack);
  void record_program_call(Tracee tracee, const Report& report);
  bool is_direct_mapping(CallStack& stack) const;
  void record_break(Tracee tracee, const Registers& registers);

  ProcessTable& processes_;
  pid_t pid_;
  ProcessMemory memory_;
  MappedModules modules_;
  ProcessUnwinder unwinder_;
  HookSet hooks_;
  ProcessImage* image_ = nullptr;
  std::optional<EventQueue> events_;
  absl::flat_hash_map<pid_t, logformat::ThreadId> threads_;

  std::vector<AddressSpan> examined_modules_, mapping_functions_;
  AddressSpan shared_libc_, thread_cleanup_;
  std::vector<std::string> left_out_;
  uint64_t program_break_ = 0;
  pid_t latest_thread_ = 0;
  bool are_modules_stale_ = false, has_unhooked_modules_ = false, is_allocator_starting_ = false;
};

}  // namespace mprofiler::tracer
