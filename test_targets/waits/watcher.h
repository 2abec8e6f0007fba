// Keeps the programs with known waits in step with mprofiler, which a busy machine can hold up for any length of time.
// Each wait lasts until mprofiler has had the chance to see it, and the programs report how long that was.
#pragma once

#include <glob.h>
#include <sched.h>
#include <string.h>
#include <sys/inotify.h>

#include "stopwatch.h"

// A watcher that samples /proc misses what a thread does before it is found, which a busy machine can delay at will.
// With WATCHED_THROUGH_PROC set, this returns once the thread has been looked at. It spins, as that is no wait.
static inline void await_watcher(void) {
  if (getenv("WATCHED_THROUGH_PROC") == NULL) return;
  // Opening the counter can sleep, which must not be taken for the wait under test.
  time_on_cpu();
  // The watch holds only while the file is open. Neither is closed, since closing a watch sleeps.
  const char* path = "/proc/thread-self/schedstat";
  const int file = open(path, O_RDONLY), watch = inotify_init1(IN_NONBLOCK);
  require(file >= 0 && inotify_add_watch(watch, path, IN_OPEN) >= 0, "inotify");
  struct inotify_event event;
  for (int looks = 0; looks < 2; sched_yield()) looks += read(watch, &event, sizeof event) > 0;
}

// The value in a line of a thread's status file, or "" if the thread has ended. It allocates nothing, and the text
// lasts until the next call.
static inline const char* status_field(pid_t tid, const char* key) {
  static _Thread_local char text[8192];
  snprintf(text, sizeof text, "/proc/%d/task/%d/status", tid, tid);
  const int file = open(text, O_RDONLY);
  const ssize_t size = read(file, text, sizeof text - 1);
  close(file);
  if (size <= 0) return "";
  text[size] = '\0';
  const char* line = strstr(text, key);
  require(line != NULL, key);
  return line + strlen(key);
}

// The thread that records waits, in the mprofiler that launched the process of `tid`.
static inline pid_t watcher_of(pid_t tid) {
  char pattern[64];
  snprintf(pattern, sizeof pattern, "/proc/%d/task/*", atoi(status_field(tid, "\nPPid:\t")));
  glob_t threads;
  require(glob(pattern, 0, NULL, &threads) == 0, pattern);
  pid_t watcher = 0;
  for (size_t index = 0; index < threads.gl_pathc && watcher == 0; ++index) {
    const pid_t thread = atoi(strrchr(threads.gl_pathv[index], '/') + 1);
    if (strncmp(status_field(thread, "Name:\t"), "mprofiler-waits\n", 16) == 0) watcher = thread;
  }
  globfree(&threads);
  require(watcher != 0, "the parent is no mprofiler that records waits");
  return watcher;
}

// The watcher sleeps after each round, in which it looks at every thread.
static inline long rounds_of(pid_t watcher) { return atol(status_field(watcher, "\nvoluntary_ctxt_switches:\t")); }

// Sleeps until the watcher has made some whole rounds.
static inline void await_rounds(pid_t watcher) {
  for (const long goal = rounds_of(watcher) + 4; rounds_of(watcher) < goal;) sleep_ms(10);
}

// Returns once the thread `waiter` has been asleep for at least `milliseconds`, and the watcher has seen that.
static inline void keep_waiting(pid_t waiter, unsigned milliseconds) {
  while (*status_field(waiter, "\nState:\t") != 'S') sched_yield();
  sleep_ms(milliseconds);
  await_rounds(watcher_of(waiter));
}

// For waits whose length a program cannot choose: called between them, this spins while the watcher is held up.
static inline void keep_pace_with(pid_t watcher) {
  enum { kLongestRound = 40000000 };
  static _Thread_local long rounds;
  static _Thread_local int64_t last_round;
  for (;; sched_yield()) {
    const long present = rounds_of(watcher);
    const int64_t now = read_clock(CLOCK_MONOTONIC);
    if (present != rounds) last_round = now;
    rounds = present;
    if (now - last_round < kLongestRound) return;
  }
}
