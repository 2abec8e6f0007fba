// One program image under the ptrace back end: its modules and their hooks, its threads and their stacks.
#pragma once

#include "tracer/targets/process_table.h"
#include "tracer/targets/ptrace/event_queue.h"
#include "tracer/targets/ptrace/hook_set.h"
#include "tracer/unwind/process_unwinder.h"

namespace mprofiler::tracer {

// The log holds no larger addresses or sizes.
constexpr uint64_t kValueLimit = 1ULL << 56;

struct CallStack {
  std::vector<uint64_t> frames;  // innermost first, from the caller of the outermost wrapped function on
  bool is_in_allocator = false;  // a wrapped call was already under way
};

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

  ProcessTable& processes() { return processes_; }
  ProcessImage& recorded() { return *image_; }
  EventQueue& events() { return *events_; }
  // An event with the time and the thread.
  logformat::Event new_event(Tracee tracee, const Registers& registers);
  void thread_ended(pid_t tid);

  CallStack unwind(Tracee tracee, const Registers& registers, bool needs_frames);
  logformat::StackId intern(const CallStack& stack);
  bool is_thread_cleanup(const CallStack& stack) const;
  // Whether the program asked for a mapping itself. Takes the C library's mmap and its kin off the stack.
  bool is_direct_mapping(CallStack& stack) const;

  void note_allocation() { is_allocator_starting_ = false; }
  void note_code_mapped() { are_modules_stale_ = has_unhooked_modules_ = true; }
  void note_unmapped(uint64_t start, uint64_t size);
  // Hooks new libraries. Throws Error.
  void note_file_closed(Tracee tracee, const Registers& registers);
  // Returns the old one.
  uint64_t move_break(uint64_t address) { return std::exchange(program_break_, address); }

 private:
  void start(logformat::Process record);
  void refresh_modules(Tracee tracee);
  void hook_new_modules(Tracee tracee);
  void hook_module(Tracee tracee, const MappedModule& module, const std::vector<ModuleAllocator>& allocators);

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
  bool are_modules_stale_ = false, has_unhooked_modules_ = false, is_allocator_starting_ = false;
};

}  // namespace mprofiler::tracer
