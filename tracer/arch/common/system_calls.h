// What a thread that sleeps in a system call is waiting for. This is C, for the BPF programs and the tracer.
#pragma once

#ifdef __bpf__
#include <asm/unistd_64.h>
#else
#include <asm/unistd.h>
#endif

enum wait_call_type {
  WAIT_CALL_OTHER,
  WAIT_CALL_FILE,  // the first argument is a descriptor
  WAIT_CALL_FUTEX,
  WAIT_CALL_EPOLL,
  WAIT_CALL_POLL,
  WAIT_CALL_SELECT,
  WAIT_CALL_SLEEP,
  WAIT_CALL_CHILD,
  WAIT_CALL_SIGNAL,
  WAIT_CALL_LOCK,
  WAIT_CALL_DISK,
  WAIT_CALL_RESTART,  // an interrupted call goes on, with its old arguments
};

// clang-format off
// Newer processors have only the successors of these.
#ifdef __NR_epoll_wait
#define OLD_WAIT_CALLS(X) \
  X(epoll_wait, EPOLL) X(poll, POLL) X(select, SELECT) X(vfork, CHILD) X(pause, SIGNAL) X(open, OTHER) \
  X(unlink, OTHER) X(rename, OTHER)
#else
#define OLD_WAIT_CALLS(X)
#endif

#define WAIT_CALLS(X) \
  OLD_WAIT_CALLS(X) \
  X(read, FILE) X(write, FILE) X(pread64, FILE) X(pwrite64, FILE) X(readv, FILE) X(writev, FILE) X(preadv, FILE) \
  X(pwritev, FILE) X(preadv2, FILE) X(pwritev2, FILE) X(sendto, FILE) X(recvfrom, FILE) X(sendmsg, FILE) \
  X(recvmsg, FILE) X(sendmmsg, FILE) X(recvmmsg, FILE) X(connect, FILE) X(accept, FILE) X(accept4, FILE) \
  X(shutdown, FILE) X(sendfile, FILE) X(splice, FILE) X(vmsplice, FILE) X(tee, FILE) X(copy_file_range, FILE) \
  X(fsync, FILE) X(fdatasync, FILE) X(sync_file_range, FILE) X(syncfs, FILE) X(fallocate, FILE) X(ftruncate, FILE) \
  X(getdents64, FILE) X(io_uring_enter, FILE) \
  X(futex, FUTEX) \
  X(epoll_pwait, EPOLL) X(epoll_pwait2, EPOLL) \
  X(ppoll, POLL) X(pselect6, SELECT) \
  X(nanosleep, SLEEP) X(clock_nanosleep, SLEEP) \
  X(wait4, CHILD) X(waitid, CHILD) \
  X(rt_sigsuspend, SIGNAL) X(rt_sigtimedwait, SIGNAL) \
  X(flock, LOCK) X(fcntl, LOCK) X(semop, LOCK) X(semtimedop, LOCK) \
  X(sync, DISK) X(msync, DISK) X(io_getevents, DISK) X(io_pgetevents, DISK) \
  X(restart_syscall, RESTART) \
  X(mmap, OTHER) X(munmap, OTHER) X(mremap, OTHER) X(mprotect, OTHER) X(madvise, OTHER) X(brk, OTHER) \
  X(openat, OTHER) X(close, OTHER) X(ioctl, OTHER) X(execve, OTHER) X(clone, OTHER) X(clone3, OTHER) \
  X(msgrcv, OTHER) X(msgsnd, OTHER) X(mq_timedreceive, OTHER) X(mq_timedsend, OTHER)
// clang-format on

static inline enum wait_call_type wait_call_type_of(long long number) {
#define WAIT_CALL_CASE(name, type) \
  case __NR_##name:                \
    return WAIT_CALL_##type;
  switch (number) {
    WAIT_CALLS(WAIT_CALL_CASE)  // NOLINT(bugprone-branch-clone): a table
    default:
      return WAIT_CALL_OTHER;
  }
#undef WAIT_CALL_CASE
}
