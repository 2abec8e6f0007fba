#include "tracer/targets/ptrace/seccomp_check.h"

#include <fmt/core.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "logformat/support/error.h"
#include "logformat/support/page_size.h"
#include "tracer/os/proc_files.h"

namespace mprofiler::tracer {
namespace {

struct NeededCall {
  const char* name;
  int number;
  std::array<uint64_t, 4> arguments{};  // typical ones, where filters look at them
};

#define MPROFILER_CALL(name, ...)      \
  NeededCall {                         \
#name, SYS_##name, { __VA_ARGS__ } \
  }
constexpr NeededCall kStubCalls[] = {
    MPROFILER_CALL(mmap, 0, kPageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS),
    MPROFILER_CALL(mmap, 0, kPageSize, PROT_READ | PROT_EXEC, MAP_PRIVATE), MPROFILER_CALL(munmap),
    MPROFILER_CALL(getpid), MPROFILER_CALL(rt_sigprocmask)};
// clang-format off
constexpr NeededCall kShimCalls[] = {
    MPROFILER_CALL(openat), MPROFILER_CALL(read), MPROFILER_CALL(newfstatat), MPROFILER_CALL(close),
    MPROFILER_CALL(mprotect, 0, kPageSize, PROT_READ | PROT_WRITE), MPROFILER_CALL(memfd_create), MPROFILER_CALL(brk),
    MPROFILER_CALL(mmap, 0, kPageSize, PROT_READ | PROT_WRITE, MAP_SHARED), MPROFILER_CALL(mremap),
    MPROFILER_CALL(madvise, 0, kPageSize, MADV_WIPEONFORK), MPROFILER_CALL(madvise, 0, kPageSize, MADV_DONTFORK),
    MPROFILER_CALL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC),
    MPROFILER_CALL(connect), MPROFILER_CALL(sendto), MPROFILER_CALL(recvmsg), MPROFILER_CALL(futex, 0, FUTEX_WAIT),
    MPROFILER_CALL(futex, 0, FUTEX_WAKE), MPROFILER_CALL(gettid), MPROFILER_CALL(tgkill),
    MPROFILER_CALL(prctl, PR_GET_NAME)};
// clang-format on
#undef MPROFILER_CALL

uint32_t calculate(uint16_t operation, uint32_t left, uint32_t right) {
  switch (operation) {
    case BPF_ADD:
      return left + right;
    case BPF_SUB:
      return left - right;
    case BPF_MUL:
      return left * right;
    case BPF_DIV:
      return right != 0 ? left / right : 0;
    case BPF_OR:
      return left | right;
    case BPF_AND:
      return left & right;
    case BPF_XOR:
      return left ^ right;
    case BPF_LSH:
      return left << right % 32;
    case BPF_RSH:
      return left >> right % 32;
    default:
      return -left;
  }
}

bool holds(uint16_t condition, uint32_t left, uint32_t right) {
  if (condition == BPF_JEQ) return left == right;
  if (condition == BPF_JGT) return left > right;
  return condition == BPF_JGE ? left >= right : (left & right) != 0;
}

// What a classic BPF program answers. One that the kernel would not have accepted kills.
uint32_t run_seccomp_filter(std::span<const sock_filter> program, const seccomp_data& call) {
  uint32_t accumulator = 0, index = 0;
  std::array<uint32_t, BPF_MEMWORDS> scratch{};
  for (size_t next = 0; next < program.size(); ++next) {
    const auto [code, if_true, if_false, constant] = program[next];
    const uint32_t operand = BPF_SRC(code) == BPF_X ? index : constant;
    const int kind = BPF_CLASS(code);
    if (kind == BPF_RET) return BPF_RVAL(code) == BPF_A ? accumulator : constant;
    if (kind == BPF_LD || kind == BPF_LDX) {
      uint32_t value = BPF_MODE(code) == BPF_LEN ? sizeof call : constant;
      if (BPF_MODE(code) == BPF_MEM) value = scratch[constant % BPF_MEMWORDS];
      if (BPF_MODE(code) == BPF_ABS) {
        if (constant > sizeof call - sizeof value) break;
        std::memcpy(&value, reinterpret_cast<const char*>(&call) + constant, sizeof value);
      }
      (kind == BPF_LD ? accumulator : index) = value;
    } else if (kind == BPF_ST || kind == BPF_STX) {
      scratch[constant % BPF_MEMWORDS] = kind == BPF_ST ? accumulator : index;
    } else if (kind == BPF_ALU) {
      accumulator = calculate(BPF_OP(code), accumulator, operand);
    } else if (kind == BPF_JMP) {
      next += BPF_OP(code) == BPF_JA ? constant : holds(BPF_OP(code), accumulator, operand) ? if_true : if_false;
    } else if (BPF_MISCOP(code) == BPF_TAX) {
      index = accumulator;
    } else {
      accumulator = index;
    }
  }
  return SECCOMP_RET_KILL_PROCESS;
}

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

void check_calls(std::span<const sock_filter> filter, std::span<const NeededCall> calls) {
  for (const NeededCall& needed : calls) {
    seccomp_data call{.nr = needed.number, .arch = kSeccompArchitecture};
    std::ranges::copy(needed.arguments, call.args);
    const uint32_t action = run_seccomp_filter(filter, call) & SECCOMP_RET_ACTION_FULL;
    if (action == SECCOMP_RET_KILL_PROCESS || action == SECCOMP_RET_KILL_THREAD || action == SECCOMP_RET_TRAP) {
      throw Error(fmt::format("its seccomp filter would kill it for calling {}; allow that call, or use --no-trace",
                              needed.name));
    }
  }
}

}  // namespace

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
        "be "
        "checked, or take the risk with --ignore-seccomp");
  }
  for (const auto& filter : filters) {
    check_calls(filter, kStubCalls);
    if (user == SystemCallsOf::shim) check_calls(filter, kShimCalls);
  }
}

}  // namespace mprofiler::tracer
