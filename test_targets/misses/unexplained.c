// Takes 64 MiB in each of the ways that its arguments name. It sets a mark while it holds them.
#include <sys/mman.h>
#include <sys/syscall.h>

#include "preload/mprofiler.h"
#include "test_targets/known_answers/probe.h"

enum { MIB = 1 << 20, BYTES = 64 * MIB, THREADS = 64 };

static char large_data[BYTES];
static pthread_barrier_t stacks_filled;

static void fill(void* start, size_t bytes) {
  memset(start, 1, bytes);
  KEEP(start);
}

static void* map_unseen(size_t bytes) {
  return (void*)syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// An allocator that mprofiler cannot know.
static void unknown(void) {
  for (int chunk = 0; chunk < BYTES / MIB; chunk++) fill(map_unseen(MIB), MIB);
}

static void unknown_for_a_while(void) {
  void* start = map_unseen(BYTES);
  fill(start, BYTES);
  mprofiler_mark("held");
  syscall(SYS_munmap, start, BYTES);
}

static void unknown_break(void) {
  char* start = (char*)syscall(SYS_brk, 0);
  CHECK((char*)syscall(SYS_brk, start + BYTES) == start + BYTES);
  fill(start, BYTES);
}

// Far more bytes in all than the others take, but few at a time.
static void churn(void) {
  for (int round = 0; round < 100000; round++) free(KEEP(malloc(10000)));
}

// Nearly all of it is free, and stays resident.
static void retained(void) {
  static void* blocks[BYTES / 1000];
  for (size_t index = 0; index < BYTES / 1000; index++) fill(blocks[index] = malloc(1000), 1000);
  for (size_t index = 0; index < BYTES / 1000; index++) {
    if (index % 1000 != 999) free(blocks[index]);
  }
}

static void large_block(void) { fill(malloc(BYTES), BYTES); }

static void mapping(void) {
  fill(mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), BYTES);
}

static void data(void) { fill(large_data, BYTES); }

// One small block in each huge page.
static void huge_pages(void) {
  for (int page = 0; page < BYTES / (2 * MIB); page++) {
    void* block = aligned_alloc(2 * MIB, 64);
    madvise(block, 2 * MIB, MADV_HUGEPAGE);
    fill(block, 64);
  }
}

// It never allocates, so the shim does not know it.
static void* fill_stack(void* unused) {
  char buffer[BYTES / THREADS];
  fill(buffer, sizeof buffer);
  pthread_barrier_wait(&stacks_filled);
  pause();
  return unused;
}

static void stacks(void) {
  pthread_barrier_init(&stacks_filled, NULL, THREADS + 1);
  for (int thread = 0; thread < THREADS; thread++) start_thread(fill_stack, NULL);
  pthread_barrier_wait(&stacks_filled);
}

// The child goes on, and the parent ends at once.
static void forks(void) {
  if (fork() != 0) _exit(0);
}

static void waits(void) {
  char byte;
  CHECK(write(STDOUT_FILENO, "waiting\n", 8) == 8 && read(STDIN_FILENO, &byte, 1) == 1);
}

static void marks(void) { mprofiler_mark("between"); }

#define WAY(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*take)(void);
} ways[] = {WAY(unknown),       WAY(unknown_for_a_while),
            WAY(unknown_break), WAY(churn),
            WAY(retained),      WAY(large_block),
            WAY(mapping),       WAY(data),
            WAY(huge_pages),    WAY(stacks),
            WAY(forks),         WAY(waits),
            WAY(marks)};

int main(int argc, char** argv) {
  for (int argument = 1; argument < argc; argument++) {
    size_t way = 0;
    while (strcmp(ways[way].name, argv[argument]) != 0) CHECK(++way < sizeof ways / sizeof *ways);
    ways[way].take();
  }
  mprofiler_mark("full");
}
