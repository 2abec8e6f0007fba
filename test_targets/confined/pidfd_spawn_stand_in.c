// pidfd_spawn and pidfd_spawnp, for a glibc before 2.39. Like glibc's, they reach the kernel through no function that
// a preloaded library can replace.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 39)
enum { PIDFD_OPEN = 434 };  // on every processor; old headers lack it

#define SPAWN_FUNCTION(name, by_pid)                                                                  \
  int name(int* file, const char* path, const posix_spawn_file_actions_t* actions,                    \
           const posix_spawnattr_t* attributes, char* const arguments[], char* const environment[]) { \
    __typeof__(&posix_spawn) spawn = dlsym(dlopen("libc.so.6", RTLD_NOW), by_pid);                    \
    pid_t child;                                                                                      \
    const int error = spawn(&child, path, actions, attributes, arguments, environment);               \
    return error != 0 ? error : (*file = (int)syscall(PIDFD_OPEN, child, 0)) < 0 ? errno : 0;         \
  }

SPAWN_FUNCTION(pidfd_spawn, "posix_spawn")
SPAWN_FUNCTION(pidfd_spawnp, "posix_spawnp")
#endif
