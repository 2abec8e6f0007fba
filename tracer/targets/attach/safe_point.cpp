#include "tracer/targets/attach/safe_point.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>

#include "tracer/unwind/process_unwinder.h"

namespace mprofiler::tracer {
namespace {

constexpr const char* kInLibc = "in the C library";
constexpr const char* kInHandler = "in a signal handler that may have interrupted the allocator";

bool any_contains(const std::vector<AddressSpan>& spans, uint64_t address) {
  return std::ranges::any_of(spans, [&](const AddressSpan& span) { return span.contains(address); });
}

// The C library makes these while it holds locks of the heap.
bool may_belong_to_allocator(long call) {
  constexpr long kCalls[] = {
#ifdef SYS_fork
      SYS_fork,    SYS_vfork,
#endif
      SYS_brk,     SYS_mmap,  SYS_munmap, SYS_mremap, SYS_mprotect,
      SYS_madvise, SYS_futex, SYS_clone,  SYS_clone3, SYS_getrandom};
  return std::ranges::find(kCalls, call) != std::end(kCalls);
}

}  // namespace

SafePoints::SafePoints(pid_t id) : memory_(id), modules_(id, memory_) {
  const MappedModule* libc = modules_.glibc(memory_);
  if (libc == nullptr) return;
  libc_ = libc->extent;
  // Its neighbour malloc may have been redirected.
  malloc_code_ = libc->find_export(memory_, "mallinfo").start;
  // These hold locks while they call the program, or while they write.
  for (const char* name : {"dl_iterate_phdr", "fork", "exit", "malloc_stats", "malloc_info"}) {
    forbidden_.emplace_back(libc->find_export(memory_, name), kInLibc);
  }
  // Before glibc 2.34, a part of the C library is in libpthread.
  const MappedModule* threads = modules_.exporting(memory_, "__pthread_initialize_minimal");
  if (threads != nullptr) thread_library_ = threads->extent;
  const auto add_exports = [&](std::vector<AddressSpan>& spans, const char* name) {
    spans.push_back(libc->find_export(memory_, name));
    if (threads != nullptr) spans.push_back(threads->find_export(memory_, name));
  };
  for (const char* name : {"pthread_mutex_lock", "pthread_barrier_wait", "syscall"}) add_exports(program_locks_, name);
  // Where programs take their signals. PostgreSQL forks from such a handler, and those children never leave it.
  for (const char* name :
       {"select",     "pselect", "poll",    "ppoll",  "epoll_wait", "epoll_pwait",     "sigprocmask", "pthread_sigmask",
        "sigsuspend", "pause",   "sleep",   "usleep", "nanosleep",  "clock_nanosleep", "read",        "accept",
        "accept4",    "wait",    "waitpid", "kill",   "raise"}) {
    add_exports(lock_free_calls_, name);
  }
  for (const MappedModule& module : modules_.all()) {
    if (module.is_loader) {
      forbidden_.emplace_back(AddressSpan{module.extent.start, module.code_end}, "in the loader");
    } else if (&module != libc && module.find_export(memory_, "malloc")) {
      forbidden_.emplace_back(module.extent, "in the allocator");
    }
    // The stub of an attach whose tracer was killed lies behind the code.
    forbidden_.emplace_back(AddressSpan{module.code_end, module.code_mapping.end}, "finishing an earlier attach");
  }
}

const char* SafePoints::hazard_at(uint64_t address) const {
  for (const auto& [span, place] : forbidden_) {
    if (span.contains(address)) return place;
  }
  return nullptr;
}

// The allocator's inner functions have no symbols, but are linked next to the public ones.
bool SafePoints::is_near_malloc(uint64_t address) const {
  constexpr uint64_t kReach = 48 << 10;
  return address + kReach > malloc_code_ && address < malloc_code_ + kReach;
}

bool SafePoints::is_in_libc(uint64_t address) const {
  const MappedModule* module = modules_.at(address);
  return libc_.contains(address) || thread_library_.contains(address) || (module != nullptr && module->is_vdso);
}

const char* SafePoints::obvious_hazard(const Registers& registers) const {
  if (!libc_) return "in the loader";
  if (registers.system_call() < 0 && libc_.contains(registers.pc()) && is_near_malloc(registers.pc())) return kInLibc;
  return hazard_at(registers.pc());
}

bool SafePoints::is_harmless(const LibcCall& call, const Registers& registers) const {
  if (call.frames == 0) return true;
  const long number = registers.system_call();
  if (number == SYS_futex && registers.was_waiting()) {
    // Conditions, semaphores and joins wait with a bit set. A plain wait may be for a lock of the library's own.
    return (registers.system_call_arguments()[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET ||
           any_contains(program_locks_, call.entry);
  }
  if (number >= 0) return !may_belong_to_allocator(number) && (registers.was_waiting() || call.frames == 1);
  // A function without a frame, such as memcpy, that the program called itself.
  return call.frames == 1 && call.stack_bytes == sizeof(uint64_t);
}

const char* SafePoints::hazard(pid_t tid, const Registers& registers) const {
  constexpr unsigned kMostFrames = 4096;
  const char* found = obvious_hazard(registers);
  if (found != nullptr) return found;
  LibcCall call;
  // Set from a signal's frame up to the program's own code in what the signal interrupted.
  std::optional<LibcCall> interrupted;
  bool is_in_handler = false;
  unsigned frames = 0;
  ProcessUnwinder(tid, memory_, modules_).walk(registers, [&](const ProcessUnwinder::Frame& frame) {
    found = hazard_at(frame.address);
    const bool is_libc = !frame.is_signal_return && is_in_libc(frame.address);
    if (interrupted && is_libc) {
      interrupted = {interrupted->frames + 1, frame.address};
    } else if (interrupted) {
      if (interrupted->frames > 0 && !any_contains(lock_free_calls_, interrupted->entry)) found = kInHandler;
      interrupted.reset();
    }
    if (frame.is_signal_return) {
      if (frames == 0) found = kInHandler;
      is_in_handler = true;
      interrupted = LibcCall{};
    }
    const bool is_innermost = frames++ == call.frames;
    if (is_innermost && is_libc) {
      call = {call.frames + 1, frame.address};
    } else if (is_innermost) {
      call.stack_bytes = frame.stack_pointer - registers.stack_pointer();
    }
    return found == nullptr && frames < kMostFrames;
  });
  if (interrupted || (is_in_handler && found != nullptr)) return kInHandler;
  return found != nullptr || is_harmless(call, registers) ? found : kInLibc;
}

}  // namespace mprofiler::tracer
