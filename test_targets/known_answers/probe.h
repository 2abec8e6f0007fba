// Shared by all programs here; README.md states the counting rules.
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../glibc_releases/older_glibc.h"

#ifdef __cplusplus
#define C_LINKAGE extern "C"
#else
#define C_LINKAGE
#endif

// A function that keeps its own name and frame: never inlined, cloned or merged.
#if __has_attribute(noipa)
#define FRAME C_LINKAGE __attribute__((noipa, used))
#else
#define FRAME C_LINKAGE __attribute__((noinline, used))
#endif

// KEEP and HIDE make a value opaque to the optimizer; NO_TAIL_CALL goes after a final call.
#define KEEP(p)                                      \
  ({                                                 \
    void* kept_ = (p);                               \
    __asm__ volatile("" : "+r"(kept_) : : "memory"); \
    kept_;                                           \
  })
#define HIDE(n)                           \
  ({                                      \
    size_t hidden_ = (n);                 \
    __asm__ volatile("" : "+r"(hidden_)); \
    hidden_;                              \
  })
#define NO_TAIL_CALL() __asm__ volatile("" : : : "memory")

// A request that no allocator can satisfy.
#define TOO_BIG HIDE((size_t)1 << 62)

// Output bypasses stdio, so it allocates nothing and survives fork, exec and sudden death.
static inline void expect_line(const char* function, long calls, long bytes, long leaked) {
  char line[160];
  int n = snprintf(line, sizeof line, "expect %s %ld %ld %ld\n", function, calls, bytes, leaked);
  if (write(STDOUT_FILENO, line, n) != n) _exit(98);
}
#define EXPECT(function, calls, bytes, leaked) expect_line(#function, calls, bytes, leaked)

__attribute__((noreturn)) static inline void check_failed(const char* condition) {
  char line[256];
  int n = snprintf(line, sizeof line, "FAIL %.200s\n", condition);
  _exit(write(STDOUT_FILENO, line, n) == n ? 99 : 98);
}
#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition))

// Defines name(calls, size, leaks): mallocs `calls` blocks and frees all but the first `leaks`.
#define MALLOC_PROBE(name)                             \
  FRAME void name(int calls, size_t size, int leaks) { \
    for (int i = 0; i < calls; i++) {                  \
      void* p = KEEP(malloc(size));                    \
      CHECK(p != NULL);                                \
      if (i >= leaks) free(p);                         \
    }                                                  \
  }

static inline pthread_t start_thread(void* (*body)(void*), void* arg) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, body, arg) == 0);  // NOLINT(modernize-use-nullptr): also C
  return thread;
}

static inline void wait_for_success(pid_t child) {
  int status;
  CHECK(child > 0 && waitpid(child, &status, 0) == child);
  CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

// The path of this executable, or of `name` in the same directory. The buffer is reused.
static inline char* path_beside_self(const char* name) {
  static char path[4096];
  ssize_t n = readlink("/proc/self/exe", path, sizeof path - 256);
  CHECK(n > 0);
  path[n] = '\0';
  if (name) strcpy(strrchr(path, '/') + 1, name);
  return path;
}
#define SELF path_beside_self(NULL)

typedef void (*probe_fn)(int calls, size_t size, int leaks);
