// Usage: shared_arena main|thread
// Four threads, `worker-N`, free and allocate in one arena until they have waited for its lock for 0.6 s in all: the
// main arena, or that of another thread.
#include <malloc.h>
#include <sched.h>
#include <string.h>

#include "watcher.h"

enum { kWorkers = 4 };
static void* blocks[kWorkers];
static _Atomic int64_t waited;
static _Atomic int ready;
static pid_t watcher;

static void* work(void* own_block) {
  void** block = own_block;
  char name[16];
  snprintf(name, sizeof name, "worker-%d", (int)(block - blocks));
  name_thread(name);
  await_watcher();
  for (++ready; ready < kWorkers;) sched_yield();
  const int64_t deadline = read_clock(CLOCK_MONOTONIC) + 10000000000LL;
  for (int64_t before = time_asleep(); waited < 600000000 && read_clock(CLOCK_MONOTONIC) < deadline;) {
    keep_pace_with(watcher);
    // realloc stays in the arena of its block.
    for (int round = 0; round < 2000; ++round) *block = realloc(*block, round % 2 ? 2000 : 30000);
    const int64_t after = time_asleep();
    waited += after - before;
    before = after;
  }
  return NULL;
}

static void* allocate_blocks(void* unused) {
  for (int index = 0; index < kWorkers; ++index) blocks[index] = malloc(2000);
  return unused;
}

int main(int count, char** words) {
  require(count == 2, "usage");
  watcher = watcher_of(gettid());
  // The kernel's figures count a wake-up's way to another core as sleep, which is a third of waits this short.
  cpu_set_t one_core = {0};
  CPU_SET(sched_getcpu(), &one_core);
  require(sched_setaffinity(0, sizeof one_core, &one_core) == 0, "sched_setaffinity");
  // Growing and trimming the heap would be waits of another kind.
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  if (strcmp(words[1], "main") == 0) {
    allocate_blocks(NULL);
  } else {
    pthread_join(start_thread(allocate_blocks, NULL), NULL);
  }
  pthread_t workers[kWorkers];
  for (int index = 0; index < kWorkers; ++index) workers[index] = start_thread(work, &blocks[index]);
  for (int index = 0; index < kWorkers; ++index) pthread_join(workers[index], NULL);
  await_rounds(watcher);
  report("workers", waited);
}
