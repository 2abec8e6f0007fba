// A heap under jemalloc whose every block is known. Each letter on standard input is a command. The answer is a line of
// JSON with the program's own count of its blocks and with jemalloc's statistics, and then the heap stands still.
//
//   f  Each worker allocates blocks of many sizes, frees most, and leaves a known few in its cache.
//   e  The main thread leaves blocks in a cache that it makes with tcache.create.
//   m  The dirty pages of the first four arenas decay.
//   p  All arenas are purged.
//   d  A block is freed twice.
//   l  A thread stops in an extent hook while it holds a lock.
//   t  A thread stops in an extent hook while it purges pages, which are then neither used nor free.
#define _GNU_SOURCE
#include <jemalloc/jemalloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { kWorkers = 3, kBlocks = 6000, kCachedSize = 48, kCachedLargeSize = 20480 };

static struct Worker {
  pid_t tid;
  unsigned arena;
  size_t cached;
  void* blocks[kBlocks];
} workers[kWorkers];
static sem_t start, done;
static void* lone_slab;  // the only block of its size

static void control(const char* name, void* value, size_t size) {
  if (mallctl(name, value, value != NULL ? &size : NULL, NULL, 0) != 0) abort();
}

// 0 in a build without statistics.
static size_t statistic(const char* format, unsigned index) {
  char name[80];
  size_t value = 0, size = sizeof value;
  snprintf(name, sizeof name, format, index);
  mallctl(name, &value, &size, NULL, 0);
  return value;
}

static void* written(size_t size, int flags) { return memset(mallocx(size, flags), 1, nallocx(size, flags)); }

static void fill(struct Worker* worker, unsigned seed) {
  for (int i = 0; i < kBlocks; i++) {
    const size_t limit = i % 500 == 0 ? 400000 : i % 20 == 0 ? 40000 : 1 << (3 + i % 9);
    worker->blocks[i] = written(1 + rand_r(&seed) % limit, i % 77 == 0 ? MALLOCX_ALIGN(8192) : 0);
  }
  for (int i = 0; i < kBlocks; i++) {
    if (i > kBlocks / 2 || rand_r(&seed) % 3 == 0) {
      dallocx(worker->blocks[i], 0);
      worker->blocks[i] = NULL;
    }
  }
  // This fails if there is no cache.
  if (mallctl("thread.tcache.flush", NULL, NULL, NULL, 0) != 0) return;
  for (long i = 0; i <= worker - workers; i++) {
    dallocx(written(kCachedSize, MALLOCX_TCACHE_NONE), 0);
    worker->cached += kCachedSize;
  }
  dallocx(written(kCachedLargeSize, MALLOCX_TCACHE_NONE), 0);
  worker->cached += kCachedLargeSize;
}

static void* work(void* argument) {
  struct Worker* worker = argument;
  worker->tid = gettid();
  control("thread.arena", &worker->arena, sizeof worker->arena);
  sem_post(&done);
  sem_wait(&start);
  fill(worker, worker - workers);
  sem_post(&done);
  for (;;) pause();
  return NULL;
}

static bool stay(void) {
  sem_post(&done);
  for (;;) pause();
  return true;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
static bool stay_in_split(extent_hooks_t* hooks, void* address, size_t size, size_t first, size_t second,
                          bool is_committed, unsigned arena) {
  return stay();
}
static bool stay_in_purge(extent_hooks_t* hooks, void* address, size_t size, size_t offset, size_t length,
                          unsigned arena) {
  return stay();
}

static void* stop_in_hook(void* holds_lock) {
  static extent_hooks_t hooks;
  extent_hooks_t *usual, *own = &hooks;
  unsigned arena;
  char name[80];
  control("arenas.create", &arena, sizeof arena);
  const int flags = MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE;
  dallocx(written(100000, flags), flags);

  snprintf(name, sizeof name, "arena.%u.extent_hooks", arena);
  control(name, &usual, sizeof usual);
  hooks = *usual;
  hooks.split = stay_in_split;
  hooks.purge_forced = stay_in_purge;
  if (mallctl(name, NULL, NULL, &own, sizeof own) != 0) abort();
  if (holds_lock != NULL) written(20000, flags);
  snprintf(name, sizeof name, "arena.%u.purge", arena);
  control(name, NULL, 0);
  abort();
}

static void obey(char command) {
  pthread_t thread;
  unsigned cache;
  if (command == 'f') {
    for (int i = 0; i < kWorkers; i++) sem_post(&start);
    for (int i = 0; i < kWorkers; i++) sem_wait(&done);
  } else if (command == 'e') {
    control("tcache.create", &cache, sizeof cache);
    for (int i = 0; i < 5; i++) dallocx(written(kCachedSize, MALLOCX_TCACHE_NONE), MALLOCX_TCACHE(cache));
  } else if (command == 'm') {
    char name[] = "arena.0.dirty_decay_ms";
    ssize_t no_delay = 0;
    for (; name[6] < '4'; name[6]++) mallctl(name, NULL, NULL, &no_delay, sizeof no_delay);
  } else if (command == 'p') {
    control("arena.4096.purge", NULL, 0);
  } else if (command == 'd') {
    dallocx(lone_slab, 0);
    dallocx(lone_slab, 0);
  } else if (command == 'l' || command == 't') {
    pthread_create(&thread, NULL, stop_in_hook, command == 'l' ? &thread : NULL);
    sem_wait(&done);
  }
}

static void print_statistics(void) {
  uint64_t epoch = 1;
  unsigned bins;
  mallctl("epoch", NULL, NULL, &epoch, sizeof epoch);
  control("arenas.nbins", &bins, sizeof bins);
  printf("\"muzzy_pages\": %zu, ", statistic("stats.arenas.4096.pmuzzy", 0));
  printf("\"allocated\": %zu, \"internal\": %zu, \"cached\": %zu, \"active\": %zu, \"free_pages\": %zu, \"slots\": [",
         statistic("stats.allocated", 0), statistic("stats.arenas.4096.internal", 0),
         statistic("stats.arenas.4096.tcache_bytes", 0), statistic("stats.active", 0),
         statistic("stats.arenas.4096.pdirty", 0) + statistic("stats.arenas.4096.pmuzzy", 0));
  for (unsigned i = 0; i < bins; i++) {
    printf("%s[%zu, %zu]", i > 0 ? ", " : "", statistic("arenas.bin.%u.size", i),
           statistic("stats.arenas.4096.bins.%u.curregs", i));
  }
  printf("], ");
}

static void answer(bool has_statistics) {
  printf("{");
  if (has_statistics) print_statistics();
  printf("\"lone_slab\": %zu, \"workers\": [", (size_t)lone_slab);
  for (struct Worker* worker = workers; worker < workers + kWorkers; worker++) {
    printf("%s{\"tid\": %d, \"arena\": %u, \"cached\": %zu, \"blocks\": [", worker > workers ? ", " : "", worker->tid,
           worker->arena, worker->cached);
    for (int i = 0, count = 0; i < kBlocks; i++) {
      if (worker->blocks[i] == NULL) continue;
      printf("%s[%zu, %zu]", count++ > 0 ? ", " : "", (size_t)worker->blocks[i], sallocx(worker->blocks[i], 0));
    }
    printf("]}");
  }
  printf("]}\n");
  fflush(stdout);
}

int main(void) {
  static char buffer[1 << 16];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  sem_init(&start, 0, 0);
  sem_init(&done, 0, 0);
  lone_slab = written(14336, MALLOCX_TCACHE_NONE);
  for (int i = 0; i < kWorkers; i++) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, &workers[i]);
    sem_wait(&done);
  }
  for (char command; read(0, &command, 1) == 1;) {
    obey(command);
    // The statistics need the lock.
    answer(command != 'l');
  }
}
