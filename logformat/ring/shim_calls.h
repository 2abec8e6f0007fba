// Every system call that the shim makes. A seccomp filter is tried on this list before it takes effect, and the shim
// then leaves out the calls that it forbids. Under a filter, the shim makes no call that is missing here.
#pragma once

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/prctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <ctime>

namespace mprofiler::ring {

// What cannot be done without a call. Each of the first three also takes the calls of those before it.
enum class Need : uint8_t {
  to_record_fork,
  to_record_program,
  to_follow_exec,
  optional,  // the shim does without it
  rare,      // optional, and an attach does not ask whether a filter allows it
};

using CallArguments = std::array<long, 6>;

// An argument that differs from call to call.
constexpr long kAny = -1;

struct ShimCall {
  const char* name;
  Need need;
  long number;
  CallArguments arguments;
};

constexpr long kReadWrite = PROT_READ | PROT_WRITE;
constexpr long kSharedFile = MAP_SHARED | MAP_NORESERVE;
constexpr long kPlacedMemory = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;

constexpr ShimCall kShimCalls[] = {
    {"socket", Need::to_record_fork, SYS_socket, {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC}},
    {"connect", Need::to_record_fork, SYS_connect, {kAny, kAny, kAny}},
    {"sendto", Need::to_record_fork, SYS_sendto, {kAny, kAny, kAny, MSG_NOSIGNAL}},
    {"recvmsg", Need::to_record_fork, SYS_recvmsg, {kAny, kAny, MSG_CMSG_CLOEXEC}},
    {"close", Need::to_record_fork, SYS_close, {kAny}},
    {"brk", Need::to_record_fork, SYS_brk, {}},
    {"getpid", Need::to_record_fork, SYS_getpid, {}},
    {"mmap(MAP_SHARED)", Need::to_record_fork, SYS_mmap, {0, kAny, kReadWrite, kSharedFile | MAP_ANONYMOUS, kAny}},
    {"mmap(MAP_SHARED)", Need::to_record_fork, SYS_mmap, {0, kAny, kReadWrite, kSharedFile, kAny}},
    {"mremap", Need::to_record_fork, SYS_mremap, {kAny, 0, kAny, MREMAP_MAYMOVE}},

    {"madvise(MADV_WIPEONFORK)", Need::to_record_program, SYS_madvise, {kAny, kAny, MADV_WIPEONFORK}},
    {"futex", Need::to_record_program, SYS_futex, {kAny, FUTEX_WAIT_PRIVATE, kAny, kAny}},
    {"mprotect", Need::to_record_program, SYS_mprotect, {kAny, kAny, kReadWrite}},
    {"mprotect", Need::to_record_program, SYS_mprotect, {kAny, kAny, PROT_READ}},

    {"newfstatat", Need::to_follow_exec, SYS_newfstatat, {kAny, kAny, kAny, AT_EMPTY_PATH}},
    {"openat", Need::to_follow_exec, SYS_openat, {kAny, kAny, O_RDONLY | O_CLOEXEC}},
    {"pread64", Need::to_follow_exec, SYS_pread64, {kAny, kAny, kAny, kAny}},

    {"futex", Need::optional, SYS_futex, {kAny, FUTEX_WAIT, kAny, kAny}},
    {"futex", Need::optional, SYS_futex, {kAny, FUTEX_WAKE, kAny}},
    {"rt_sigprocmask", Need::optional, SYS_rt_sigprocmask, {SIG_BLOCK, kAny, kAny, sizeof(uint64_t)}},
    {"rt_sigprocmask", Need::optional, SYS_rt_sigprocmask, {SIG_SETMASK, kAny, 0, sizeof(uint64_t)}},
    {"munmap", Need::optional, SYS_munmap, {kAny, kAny}},
    {"madvise(MADV_DONTFORK)", Need::optional, SYS_madvise, {kAny, kAny, MADV_DONTFORK}},
    {"madvise(MADV_DONTDUMP)", Need::optional, SYS_madvise, {kAny, kAny, MADV_DONTDUMP}},
    {"gettid", Need::optional, SYS_gettid, {}},
    {"tgkill", Need::optional, SYS_tgkill, {kAny, kAny, 0}},
    {"prctl(PR_GET_NAME)", Need::optional, SYS_prctl, {PR_GET_NAME, kAny}},

    {"prctl(PR_GET_SECCOMP)", Need::rare, SYS_prctl, {PR_GET_SECCOMP}},
    {"process_vm_readv", Need::rare, SYS_process_vm_readv, {kAny, kAny, 1, kAny, 1}},
    {"clock_gettime", Need::rare, SYS_clock_gettime, {CLOCK_MONOTONIC, kAny}},
    {"mprotect", Need::rare, SYS_mprotect, {kAny, kAny, kReadWrite | PROT_EXEC}},
    {"mprotect", Need::rare, SYS_mprotect, {kAny, kAny, PROT_READ | PROT_EXEC}},
    {"mmap", Need::rare, SYS_mmap, {0, kAny, kReadWrite, MAP_PRIVATE | MAP_ANONYMOUS, kAny}},
    {"mmap(PROT_EXEC)", Need::rare, SYS_mmap, {kAny, kAny, PROT_READ | PROT_EXEC, kPlacedMemory, kAny}},
    {"faccessat", Need::rare, SYS_faccessat, {kAny, kAny, kAny}},
    {"fgetxattr", Need::rare, SYS_fgetxattr, {kAny, kAny}},
    {"getresuid", Need::rare, SYS_getresuid, {kAny, kAny, kAny}},
    {"getresgid", Need::rare, SYS_getresgid, {kAny, kAny, kAny}},
    {"read", Need::rare, SYS_read, {kAny, kAny, kAny}},
    {"prlimit64", Need::rare, SYS_prlimit64, {0, RLIMIT_MEMLOCK, 0, kAny}},
    {"mlock", Need::rare, SYS_mlock, {kAny, kAny}},
    {"mlock2", Need::rare, SYS_mlock2, {kAny, kAny, MLOCK_ONFAULT}},
    {"munlock", Need::rare, SYS_munlock, {kAny, kAny}},
    {"munlockall", Need::rare, SYS_munlockall, {}},
    {"mlockall", Need::rare, SYS_mlockall, {kAny}},
};

// A call is known by its index in the list. This index stands for all others.
constexpr unsigned kUnlistedCall = std::size(kShimCalls);

constexpr unsigned find_shim_call(long number, const CallArguments& arguments) {
  for (unsigned index = 0; index < kUnlistedCall; ++index) {
    const ShimCall& call = kShimCalls[index];
    bool matches = call.number == number;
    for (size_t at = 0; matches && at < arguments.size(); ++at) {
      matches = call.arguments[at] == kAny || call.arguments[at] == arguments[at];
    }
    if (matches) return index;
  }
  return kUnlistedCall;
}

// One bit for each index.
using CallSet = uint64_t;
constexpr CallSet only_call(unsigned index) { return CallSet{1} << index; }
constexpr CallSet kAllCalls = only_call(kUnlistedCall + 1) - 1;
// In a CallSet: the calls are not known to be forbidden, but there is a filter that the shim has not seen.
constexpr CallSet kUnseenFilter = kAllCalls + 1;

// Why the shim could not go on. All zero if no call has failed.
struct alignas(4) FailedCall {
  // A seccomp filter kept the shim from trying. The kernel uses neither number as an errno.
  static constexpr uint16_t kForbidden = 4095, kPerhapsForbidden = 4094;

  uint16_t index;
  uint16_t error;  // an errno, or one of the above

  explicit operator bool() const { return error != 0; }
};

// The first call in `forbidden` that `need` depends on.
constexpr FailedCall first_needed_call(CallSet forbidden, Need need) {
  for (uint16_t index = 0; index < kUnlistedCall; ++index) {
    if (kShimCalls[index].need <= need && (forbidden & only_call(index)) != 0) return {index, FailedCall::kForbidden};
  }
  return {};
}

}  // namespace mprofiler::ring
