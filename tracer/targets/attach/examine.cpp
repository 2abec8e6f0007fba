#include "tracer/targets/attach/examine.h"

#include <elf.h>
#include <fmt/core.h>
#include <linux/futex.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "logformat/ring/preload_obstacle.h"
#include "logformat/ring/shared_memory.h"
#include "logformat/support/text.h"
#include "tracer/os/mapped_modules.h"
#include "tracer/os/process_tree.h"
#include "tracer/targets/ptrace/allocator_functions.h"

namespace mprofiler::tracer {
namespace {

std::string why_not_permitted(pid_t id) {
  const std::string scope(trim(read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("0")));
  const auto user = keyed_number(read_file(proc_path(id, "status")).value_or(""), "Uid");
  if (scope == "3") return "Yama's ptrace_scope is 3, which forbids it until the next boot; launch it under mprofiler";
  if (geteuid() == 0) return "this takes CAP_SYS_PTRACE; in a container, start that with --cap-add=SYS_PTRACE";
  if (user != getuid()) return "it belongs to another user; run with sudo, or with CAP_SYS_PTRACE";
  if (scope != "0") {
    return fmt::format(
        "Yama's ptrace_scope is {}; run with sudo or CAP_SYS_PTRACE, or set kernel.yama.ptrace_scope=0 with sysctl",
        scope);
  }
  return "it is setuid, has more capabilities or is not dumpable; run with sudo, or with CAP_SYS_PTRACE";
}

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

Error refusal(pid_t id, int error_number) {
  if (error_number == ESRCH || error_number == ENOENT || !is_alive(id)) return Error("it has ended");
  if (const pid_t tracer = tracer_of(id)) {
    return Error(fmt::format("it is already traced by {}; detach that first", describe_process(tracer)));
  }
  if (error_number == EPERM || error_number == EACCES) return Error("not permitted: " + why_not_permitted(id));
  return Error(std::generic_category().message(error_number));
}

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
  if (needs_ptrace(file, obstacle)) return Reach::ptrace;
  if (is_being_recorded(id, memory)) throw Error(kAlreadyRecorded);
  return Reach::shim;
}

}  // namespace mprofiler::tracer
