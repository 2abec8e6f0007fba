#include "tracer/targets/inherited_filters.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <span>

#include "tracer/os/proc_files.h"

namespace mprofiler::tracer {
namespace {

// ring::kAny is neither an address nor a descriptor, so the calls do nothing.
bool can_make_calls(std::span<const ring::ShimCall> calls) {
  // Unlike fork, this sends no SIGCHLD.
  const auto child = static_cast<pid_t>(syscall(SYS_clone, 0, 0, 0, 0, 0));
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);  // no core file
    bool is_refused = false;
    for (const ring::ShimCall& call : calls) {
      const auto [a, b, c, d, e, f] = call.arguments;
      is_refused |= syscall(call.number, a, b, c, d, e, f) == -1 && (errno == ENOSYS || errno == EPERM);
    }
    syscall(SYS_exit_group, is_refused ? 1 : 0);
  }
  int status = 0;
  return child < 0 || waitpid(child, &status, __WALL) != child || status == 0;
}

}  // namespace

bool is_under_seccomp() { return status_number(getpid(), "Seccomp").value_or(0) != 0; }

ring::CallSet find_calls_forbidden_here() {
  ring::CallSet forbidden = 0;
  if (!is_under_seccomp() || can_make_calls(ring::kShimCalls)) return forbidden;
  for (unsigned index = 0; index < ring::kUnlistedCall; ++index) {
    if (!can_make_calls({&ring::kShimCalls[index], 1})) forbidden |= ring::only_call(index);
  }
  return forbidden;
}

bool may_call_here(long number) {
  using ring::kAny;
  const ring::ShimCall call{"", ring::Need::rare, number, {kAny, kAny, kAny, kAny, kAny, kAny}};
  return !is_under_seccomp() || can_make_calls({&call, 1});
}

std::string handover_variable(ring::PreloadChange change, ring::CallSet forbidden) {
  return fmt::format("{}={}{:x}", ring::kHandoverVariable, static_cast<char>(change), forbidden);
}

}  // namespace mprofiler::tracer
