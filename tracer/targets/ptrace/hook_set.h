// The trampolines in one address space. A forked child starts with a copy.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "tracer/arch/arch.h"
#include "tracer/inspect/module_allocator.h"
#include "tracer/targets/ptrace/borrowed_thread.h"

namespace mprofiler::tracer {

// The functions of mprofiler.h.
enum class ApiCall : uint8_t { mark, counter, pool_allocate, pool_release };

class HookSet {
 public:
  // A place in a trampoline at which a thread, or one of its frames, can be found.
  struct Point {
    enum class Phase : uint8_t { before, inside, after };
    // One of these is set.
    const allocators::EntryPoint* function = nullptr;
    std::optional<ApiCall> api_call;

    Phase phase = Phase::before;
    std::string_view allocator;
    const AllocatorInspector* inspector = nullptr;
    bool reports_usable_size = false;
    bool is_unrecorded = false;  // the trampoline only shows that a call is being missed
  };

  // Wraps the functions of `allocator`, and in the program also connects mprofiler.h. `tracee` is borrowed, and no
  // other thread may be running in the module. Returns the names of the functions that it had to leave out.
  // Throws Error, having wrapped nothing.
  std::vector<std::string> install(Tracee tracee, const ProcessMemory& memory, const MappedModules& modules,
                                   const MappedModule& module, const ModuleAllocator& allocator);
  // Takes a stopped thread out of the bytes that install() has overwritten.
  void move_aside(Tracee tracee) const;

  // No thread may be running. The trampolines stay, since calls may be under way in them.
  void remove(const ProcessMemory& memory);
  void forget_module(const AddressSpan& extent);

  const Point* point_at(uint64_t address) const;

 private:
  struct Patch {
    uint64_t address;
    std::string original, replacement;
  };

  void add_points(const Trampoline& trampoline, Point traits);
  std::string plan_program_api(uint64_t address, uint64_t pointer, std::vector<Patch>& patches);

  absl::flat_hash_map<uint64_t, Point> points_;
  absl::flat_hash_map<uint64_t, uint64_t> moved_;
  std::vector<Patch> patches_;
};

}  // namespace mprofiler::tracer
