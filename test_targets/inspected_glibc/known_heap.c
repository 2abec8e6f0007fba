/* Runs the steps that its arguments name, prints "ready PID" with the blocks that it holds, and waits for its input. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "blocks.h"

/* As a thread's cache begins, and where a careless search among thread-local variables would find it. */
static __thread void* volatile decoy;
static sem_t step_done;

static void* run_and_stay(void* step) {
  (*(void (**)(void))step)();
  sem_post(&step_done);
  for (;;) pause();
  return NULL;
}

static void in_new_thread(void (*step)(void)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, run_and_stay, &step) != 0) abort();
  sem_wait(&step_done);
}

static void mixed(void) {
  const int first = block_count;
  for (int i = 0; i < 6000; i++) {
    const size_t size = random_below(i % 100 == 0 ? 300 * KIB : i % 4 == 0 ? 3 * KIB : 160);
    const int number = i % 9 == 0 ? note(memalign(32 << random_below(8), size)) : take(size);
    if (size < PAGE) memset(blocks[number], i, size);
    const int other = first + (int)random_below(block_count - first);
    if (usable_sizes[other] != 0 && i % 5 == 0) resize(other, size + 1);
    if (usable_sizes[other] != 0 && i % 2 == 0) give_back(other);
  }
}

static void mixed_in_threads(void) {
  for (int i = 0; i < 3; i++) in_new_thread(mixed);
}

/* The thread "cacheN" is the Nth, and has N blocks of 200 bytes in its cache. */
static void fill_cache(void) {
  static char name[] = "cache0";
  const int count = ++name[5] - '0', first = take_many(count, 200);
  prctl(PR_SET_NAME, name);
  for (int i = 0; i < count; i++) give_back(first + i);
  decoy = blocks[note(calloc(1, 640))];
}

static void caches(void) {
  for (int i = 0; i < 3; i++) in_new_thread(fill_cache);
}

/* Frees 100,000 blocks of 40 bytes and as many of 104, in random order. Some come back with their old links. */
static void fast_bins(void) {
  enum { COUNT = 200000, STEP = 77773 }; /* they have no common factor */
  const int first = block_count;
  for (int i = 0; i < COUNT; i++) take(i % 2 ? 40 : 104);
  for (long i = 0; i < COUNT; i++) give_back(first + (int)(i * STEP % COUNT));
  take_many(1000, 40);
}

/* The blocks are hardly written, so this is cheap. */
static void outgrow_heap(void) {
  for (int i = 0; i < 1500; i++) take(100 * KIB + 16 * random_below(100));
  for (int i = 1; i < 1500; i += 7) give_back(block_count - i - 1);
}

static void several_heaps(void) { in_new_thread(outgrow_heap); }

/* The program takes 1 MiB and a few bytes three times, between malloc's own moves of the break. */
static void foreign_break(void) {
  for (int i = 0; i < 3; i++) {
    give_back(take_many(300, 2000) + 5);
    memset(sbrk(MIB + 24), 'x', MIB + 24);
  }
  take_many(300, 2000);
}

static void blocked_break(void) {
  take(100);
  if (mmap(sbrk(0), PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) abort();
  give_back(take_many(3000, 2000) + 1500);
}

static void mapped(void) {
  for (size_t alignment = 16; alignment <= 4 * MIB; alignment *= 2) {
    blocks[note(memalign(alignment, 200 * KIB))][0] = 1;
    resize(note(memalign(alignment, 300 * KIB)), 9 * MIB);
  }
  /* As a guard below a stack. */
  if (mprotect((void*)(((uintptr_t)blocks[take(MIB)] / PAGE + 1) * PAGE), PAGE, PROT_NONE) != 0) abort();
}

/* Headers of mapped blocks: in a mapping of the program's own that lies among such blocks, and inside a block. */
static void lookalikes(void) {
  take(2 * MIB);
  size_t* own = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  size_t* inside = (size_t*)(blocks[take(3 * MIB)] - 16 + PAGE);
  /* Releases differ in the lowest bits. */
  const size_t low_bits = inside[1 - PAGE / 8] % PAGE;
  own[1] = 2 * MIB - 8 * PAGE + low_bits;
  own[1 + PAGE / 8] = 16 * PAGE + low_bits;
  inside[1] = 32 * PAGE + low_bits;
}

static void forked(void) {
  if (fork() != 0) _exit(wait(NULL) < 0);
}

/* 2000 blocks of 2008 bytes, of which each hundredth is free. Returns the number of the first. */
static int row_with_holes(void) {
  const int first = take_many(2000, 2008);
  for (int i = 0; i < 2000; i++) memset(blocks[first + i], 'x', 2008);
  for (int i = 0; i < 2000; i += 100) give_back(first + i);
  return first;
}

static void overrun(void) { memset(blocks[row_with_holes() + 1050], 'x', 2008 + 8); }
static void overrun_by_one(void) { blocks[row_with_holes() + 1050][2008] = 0; }
static void overrun_into_top(void) { memset(blocks[row_with_holes() + 1999], 'x', 2008 + 8); }
static void write_after_free(void) { memset(blocks[row_with_holes() + 1000], 'x', 8); }
static void underrun_of_mapped(void) { memset(blocks[take_many(3, MIB)] - 8, 'x', 8); }
static void vast_mapped(void) { blocks[take_many(3, MIB)][-1] = (char)0x80; }
static void unmapped_page(void) { munmap((void*)((uintptr_t)blocks[row_with_holes() + 1050] / PAGE * PAGE), PAGE); }

/* glibc would notice the second free by the second word. */
static void double_free_in_cache(void) {
  const int number = take(200);
  give_back(number);
  memset(blocks[number] + 8, 0, 8);
  give_back(number);
}

static void loop_in_fast_bin(void) {
  const int first = take_many(10, 40);
  for (int i = 0; i < 10; i++) give_back(first + i);
  give_back(first + 8);
}

/* An arena starts with its lock, and the header of its heap points to it. */
static void hold_lock(void) { **(int**)((uintptr_t)blocks[take(100)] / (64 * MIB) * (64 * MIB)) = 1; }
static void held_lock(void) { in_new_thread(hold_lock); }

#define STEP(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*run)(void);
} steps[] = {STEP(mixed),
             STEP(mixed_in_threads),
             STEP(caches),
             STEP(fast_bins),
             STEP(several_heaps),
             STEP(foreign_break),
             STEP(blocked_break),
             STEP(mapped),
             STEP(lookalikes),
             STEP(forked),
             STEP(overrun),
             STEP(overrun_by_one),
             STEP(overrun_into_top),
             STEP(write_after_free),
             STEP(underrun_of_mapped),
             STEP(vast_mapped),
             STEP(unmapped_page),
             STEP(double_free_in_cache),
             STEP(loop_in_fast_bin),
             STEP(held_lock)};

int main(int argc, char** argv) {
  sem_init(&step_done, 0, 0);
  for (int i = 1; i < argc; i++) {
    size_t step = 0;
    while (strcmp(steps[step].name, argv[i]) != 0) {
      if (++step == sizeof steps / sizeof *steps) abort();
    }
    steps[step].run();
  }
  say("ready %d", getpid());
  say_sizes();
  say("\n");
  char byte;
  _exit(read(STDIN_FILENO, &byte, 1) < 0);
}
