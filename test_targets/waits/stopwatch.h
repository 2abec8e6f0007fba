// What the programs with known waits share.
#pragma once

#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static inline void require(int holds, const char* what) {
  if (holds) return;
  perror(what);
  exit(1);
}

static inline void name_thread(const char* name) { prctl(PR_SET_NAME, name); }
static inline void sleep_ms(unsigned milliseconds) { usleep(milliseconds * 1000); }

static inline int64_t read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

// The thread's CPU clock stops while a hypervisor has taken the core away. perf's task-clock does not.
static inline int64_t time_on_cpu(void) {
  static _Thread_local long counter;
  if (counter == 0) {
    struct perf_event_attr clock = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof clock, .config = PERF_COUNT_SW_TASK_CLOCK, .exclude_kernel = 1};
    counter = syscall(SYS_perf_event_open, &clock, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
  }
  int64_t time = 0;
  return counter > 0 && read((int)counter, &time, sizeof time) > 0 ? time : read_clock(CLOCK_THREAD_CPUTIME_ID);
}

// A clock that runs only while this thread sleeps, so that load on the machine does not count.
static inline int64_t time_asleep(void) {
  for (;;) {
    char text[96] = "";
    long long runnable = 0;
    const int64_t before = read_clock(CLOCK_MONOTONIC);
    const int file = open("/proc/thread-self/schedstat", O_RDONLY);
    require(read(file, text, sizeof text - 1) > 0 && sscanf(text, "%*u %lld", &runnable) == 1, "schedstat");
    close(file);
    const int64_t running = time_on_cpu(), now = read_clock(CLOCK_MONOTONIC);
    // Otherwise it was preempted between the readings.
    if (now - before < 500000) return now - running - runnable;
  }
}

static inline void report(const char* name, int64_t nanoseconds) {
  dprintf(1, "%s %lld\n", name, (long long)nanoseconds);
}

#define TIMED(name, statement)             \
  do {                                     \
    const int64_t started = time_asleep(); \
    statement;                             \
    report(name, time_asleep() - started); \
  } while (0)

static inline pthread_t start_thread(void* (*function)(void*), void* argument) {
  pthread_t thread;
  require(pthread_create(&thread, NULL, function, argument) == 0, "pthread_create");
  return thread;
}
