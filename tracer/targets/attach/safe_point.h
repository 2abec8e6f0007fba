// Decides whether a stopped thread can call dlopen. It cannot while it is inside the allocator or the loader, whose
// locks it may hold and whose lists may be half changed, or in a signal handler that has interrupted them.
#pragma once

#include "tracer/arch/arch.h"
#include "tracer/os/mapped_modules.h"

namespace mprofiler::tracer {

class SafePoints {
 public:
  // Looks at the process as it is now. `id` is any live thread.
  explicit SafePoints(pid_t id);

  const ProcessMemory& memory() const { return memory_; }
  const MappedModules& modules() const { return modules_; }

  // These give where the thread is, such as "in the loader", or null if that is safe. The first is quick and finds
  // only some hazards.
  const char* obvious_hazard(const Registers& registers) const;
  const char* hazard(pid_t tid, const Registers& registers) const;

 private:
  // The innermost frames, as long as they are the C library's.
  struct LibcCall {
    unsigned frames = 0;
    uint64_t entry = 0;  // within the function that the program called
    uint64_t stack_bytes = 0;
  };

  const char* hazard_at(uint64_t address) const;
  bool is_harmless(const LibcCall& call, const Registers& registers) const;
  bool is_near_malloc(uint64_t address) const;
  bool is_in_libc(uint64_t address) const;

  ProcessMemory memory_;
  MappedModules modules_;
  AddressSpan libc_, thread_library_;
  uint64_t malloc_code_ = 0;
  std::vector<std::pair<AddressSpan, const char*>> forbidden_;
  std::vector<AddressSpan> program_locks_, lock_free_calls_;
};

}  // namespace mprofiler::tracer
