// Stands in for the functions that test programs call, where glibc is too old to have them.
#pragma once

#include <features.h>

#if !__GLIBC_PREREQ(2, 34)
#include <malloc.h>
#include <sys/syscall.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 33)
struct mallinfo2 {
  size_t arena, hblkhd, uordblks, fordblks, keepcost;
};

static inline struct mallinfo2 mallinfo2(void) {
  const struct mallinfo old = mallinfo();
  const struct mallinfo2 counts = {(size_t)old.arena, (size_t)old.hblkhd, (size_t)old.uordblks, (size_t)old.fordblks,
                                   (size_t)old.keepcost};
  return counts;
}
#endif

#define execveat(...) syscall(SYS_execveat, __VA_ARGS__)
#define _Fork() ((pid_t)syscall(SYS_fork))

static inline void closefrom(int lowest) {
  for (int file = lowest; file < 1024; file++) close(file);
}
#endif

#if !__GLIBC_PREREQ(2, 36)
#define P_PIDFD 3
#endif
