#include "tracer/targets/ptrace/seccomp_check.h"

#include <fmt/core.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include <span>
#include <vector>

#include "logformat/support/error.h"
#include "logformat/support/page_size.h"
#include "tracer/os/proc_files.h"

namespace mprofiler::tracer {
namespace {

using ring::kAny;
using ring::Need;

// What a borrowed thread calls. The first is also how a trampoline reports.
constexpr ring::ShimCall kStubCalls[] = {
    {"getpid", Need::to_record_program, SYS_getpid, {}},
    {"mmap", Need::to_record_program, SYS_mmap, {0, kSmallestPage, ring::kReadWrite, MAP_PRIVATE | MAP_ANONYMOUS}},
    {"mmap", Need::to_record_program, SYS_mmap, {0, kSmallestPage, PROT_READ | PROT_EXEC, MAP_PRIVATE}},
    {"munmap", Need::to_record_program, SYS_munmap, {kAny, kAny}},
    {"rt_sigprocmask", Need::to_record_program, SYS_rt_sigprocmask, {}}};
// What loading the shim takes, besides the shim's own calls.
constexpr ring::ShimCall kLoaderCalls[] = {{"read", Need::to_record_program, SYS_read, {kAny, kAny, kAny}},
                                           {"memfd_create", Need::to_record_program, SYS_memfd_create, {kAny}}};

// Empty if they may not be read, which takes CAP_SYS_ADMIN.
std::vector<std::vector<sock_filter>> read_filters(pid_t tid) {
  std::vector<std::vector<sock_filter>> filters;
  for (long length = 0; (length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, filters.size(), nullptr)) > 0;) {
    std::vector<sock_filter> filter(length);
    ptrace(PTRACE_SECCOMP_GET_FILTER, tid, filters.size(), filter.data());
    filters.push_back(std::move(filter));
  }
  return filters;
}

// The name of the first call that `filter` would kill for, or null.
const char* find_fatal_call(std::span<const sock_filter> filter, std::span<const ring::ShimCall> calls) {
  for (const ring::ShimCall& call : calls) {
    if (call.need != Need::rare && ring::FilterRun(filter, call).kills()) return call.name;
  }
  return nullptr;
}

void check_calls(std::span<const sock_filter> filter, std::span<const ring::ShimCall> calls) {
  if (const char* name = find_fatal_call(filter, calls)) {
    throw Error(
        fmt::format("its seccomp filter would kill it for calling {}; allow that call, or use --no-trace", name));
  }
}

}  // namespace

void Confinement::add(const ProcessMemory& memory, const ring::SeccompRequest& request) {
  std::vector<sock_filter> filter{BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)};
  if (!request.is_strict) {
    const auto header = memory.read<sock_fprog>(request.filter).value_or(sock_fprog{});
    const size_t size = header.len * sizeof(sock_filter);
    const std::string bytes = memory.read_bytes(reinterpret_cast<uint64_t>(header.filter), size);
    // The kernel will refuse it.
    if (size == 0 || bytes.size() != size) return;
    filter.resize(header.len);
    bytes.copy(reinterpret_cast<char*>(filter.data()), size);
  }
  forbidden_to_shim |= ring::calls_forbidden_by(filter);
  forbids_reports |= ring::FilterRun(filter, kStubCalls[0]).kills();
  if (const char* name = find_fatal_call(filter, kStubCalls)) fatal_stub_call = name;
}

void check_seccomp(const Tracee& tracee, SystemCallsOf user) {
  const uint64_t mode = status_number(tracee.tid(), "Seccomp").value_or(SECCOMP_MODE_DISABLED);
  if (mode == SECCOMP_MODE_DISABLED) return;
  if (mode == SECCOMP_MODE_STRICT) throw Error("it runs in strict seccomp mode; use --no-trace");
  const auto filters = read_filters(tracee.tid());
  // With no more filters than we have, it most likely has ours: those of a container, which refuse and do not kill.
  if (filters.empty() && status_number(tracee.tid(), "Seccomp_filters").value_or(1) >
                             status_number(getpid(), "Seccomp_filters").value_or(0)) {
    throw Error(
        "it has a seccomp filter that might kill it for mprofiler's system calls; run as root, so that the filter can "
        "be checked, or take the risk with --ignore-seccomp");
  }
  for (const auto& filter : filters) {
    check_calls(filter, kStubCalls);
    if (user == SystemCallsOf::trampolines) continue;
    check_calls(filter, kLoaderCalls);
    check_calls(filter, ring::kShimCalls);
  }
}

}  // namespace mprofiler::tracer
