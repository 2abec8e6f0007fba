#include "tracer/targets/attach/examine.h"

#include <fmt/core.h>
#include <linux/futex.h>

#include <algorithm>

#include "logformat/ring/preload_obstacle.h"
#include "logformat/ring/shared_memory.h"
#include "tracer/inspect/module_allocator.h"
#include "tracer/os/mapped_modules.h"
#include "tracer/os/process_tree.h"
#include "tracer/targets/program_file.h"
#include "tracer/tracee/tracee.h"

namespace mprofiler::tracer {
namespace {

// The shim would refuse too, but only after the trace folder has been made.
bool is_being_recorded(pid_t id, const ProcessMemory& memory) {
  return std::ranges::any_of(read_maps(id), [&](const MapsLine& line) {
    if (!line.name.starts_with("/memfd:mprofiler-session")) return false;
    const auto lifeline = memory.read<uint32_t>(line.start + offsetof(ring::SessionPage, tracer_lifeline));
    const auto stopped = memory.read<uint32_t>(line.start + offsetof(ring::SessionPage, stopped));
    return lifeline && (*lifeline & FUTEX_OWNER_DIED) == 0 && stopped == 0;
  });
}

}  // namespace

Reach examine(pid_t pid) {
  const std::vector<pid_t> threads = live_threads_of(pid);
  if (threads.empty()) throw refusal(pid, ESRCH);
  const pid_t id = threads.front();
  const ProcessMemory memory(id);
  if (!memory) throw refusal(id, errno);
  if (tracer_of(id) != 0) throw refusal(id, EPERM);
  if (state_of(id) == 'T') throw Error(fmt::format("it is stopped; continue it with kill -CONT {}", pid));

  const Descriptor file = open_for_reading(proc_path(id, "exe"));
  // The kernel has let us in, so the file's owner and mode no longer matter.
  const ring::Obstacle obstacle = ring::find_obstacle(
      {}, 0, 0, [&](uint64_t offset, void* bytes, size_t size) { return read_at(file, offset, bytes, size); });
  if (is_being_recorded(id, memory)) throw Error(kAlreadyRecorded);
  if (needs_ptrace(file, obstacle)) return Reach::ptrace;
  // The shim's detours can only be written before a module's code runs. Under ptrace all threads are stopped.
  if (const auto elf = ElfFile::open(file)) {
    const auto is_exported_malloc = [](const ElfFile::Symbol& symbol) {
      return symbol.is_exported() && std::string_view(symbol.name) == "malloc";
    };
    if (std::ranges::any_of(elf->functions(), is_exported_malloc) ||
        std::ranges::any_of(find_allocators(*elf), &ModuleAllocator::is_replacement)) {
      return Reach::ptrace;
    }
  }
  return Reach::shim;
}

}  // namespace mprofiler::tracer
