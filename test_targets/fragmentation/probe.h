/* Shared code: argument flags and a one-line ground-truth report.
 * Nothing here allocates, so measuring does not disturb the heap. */
#ifndef PROBE_H
#define PROBE_H

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../glibc_releases/older_glibc.h"
#include "other_allocators.h"

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

/* Marks an allocation site so that it keeps its own stack frame. */
#define SITE static __attribute__((noinline))

/* Blocks are chained through their first word: no side tables in the heap. */
struct block {
  struct block* next;
};

/* Allocates and writes a block, then pushes it on a list. A macro, so that the
 * direct caller of malloc is the enclosing SITE function. */
#define push_new(list, size)            \
  do {                                  \
    struct block* added = malloc(size); \
    if (!added) abort();                \
    memset(added, 0x5a, size);          \
    added->next = *(list);              \
    *(list) = added;                    \
  } while (0)

static inline void free_all(struct block** list) {
  while (*list) {
    struct block* b = *list;
    *list = b->next;
    free(b);
  }
}

/* Frees in allocation order. Freeing small blocks newest-first would park the
 * topmost ones in the thread cache, where they block trimming (see cached_blocker.c). */
static inline void free_oldest_first(struct block** list) {
  struct block* reversed = NULL;  // NOLINT(modernize-use-nullptr): also C
  while (*list) {
    struct block* b = *list;
    *list = b->next;
    b->next = reversed;
    reversed = b;
  }
  free_all(&reversed);
}

static inline int has_flag(char** argv, const char* flag) {
  while (*++argv)
    if (strcmp(*argv, flag) == 0) return 1;
  return 0;
}

/* From 2.43 on, glibc allocates a thread's cache at its first small free. The "early_cache" flag makes that now. */
__attribute__((constructor)) static void make_cache_if_asked(int argc, char** argv) {
  if (argc > 0 && has_flag(argv, "early_cache")) free(malloc(1));
}

/* Returns a "Key: N kB" field of a /proc file, in KiB, or -1. */
static inline long proc_kib(const char* path, const char* key) {
  char text[4096];
  int fd = open(path, O_RDONLY);
  if (fd < 0) return -1;
  ssize_t n = read(fd, text, sizeof text - 1);
  close(fd);
  if (n <= 0) return -1;
  text[n] = 0;
  const char* at = strstr(text, key);
  return at ? strtol(at + strlen(key), NULL, 10) : -1;  // NOLINT(modernize-use-nullptr): also C
}

static inline void print_state(const char* label, size_t live, const char* more) {
  struct mallinfo2 m = mallinfo2(); /* meaningful under glibc malloc only */
  char line[400];
  int n =
      snprintf(line, sizeof line,
               "%s live=%zu rss_anon_kib=%ld huge_kib=%ld lazy_kib=%ld "
               "arena=%zu uordblks=%zu fordblks=%zu hblkhd=%zu keepcost=%zu%s\n",
               label, live, proc_kib("/proc/self/smaps_rollup", "Anonymous:"),
               proc_kib("/proc/self/smaps_rollup", "AnonHugePages:"), proc_kib("/proc/self/smaps_rollup", "LazyFree:"),
               m.arena, m.uordblks, m.fordblks, m.hblkhd, m.keepcost, more);
  if (write(STDOUT_FILENO, line, (size_t)n) != n) abort();
}

/* Defined by the preloaded shim; null when the program runs alone. */
#ifdef __cplusplus
extern "C"
#endif
    void
    mprofiler_mark(const char* name) __attribute__((weak));

/* With the "wait" flag, until a byte of input comes, or its end. */
static inline void wait_if_asked(char** argv) {
  char byte;
  if (has_flag(argv, "wait") && read(STDIN_FILENO, &byte, 1) < 0) abort();
}

/* Marks and prints the steady state; with the "trim" flag, again after malloc_trim(0), to which "purge"
 * adds the same call of another allocator.
 * `live` is the sum of the sizes the program requested and has not freed. */
static inline void report(char** argv, size_t live) {
  if (mprofiler_mark) mprofiler_mark("steady");
  char more[80] = "";
  if (has_flag(argv, "wait")) describe_other_allocator(more, sizeof more);
  print_state("steady", live, more);
  wait_if_asked(argv);
  if (has_flag(argv, "trim")) {
    malloc_trim(0);
    if (has_flag(argv, "purge")) purge_other_allocator();
    print_state("trimmed", live, "");
    wait_if_asked(argv);
  }
}

#endif
