// `misleading_calls SCENE [trim]` makes a heap whose state does not follow from its calls and glibc's usual settings.
#include <pthread.h>

#include "test_targets/fragmentation/probe.h"

enum { ITEMS = 12000, ITEM = 2040, NOTE = 500, USUAL_DEPTH = 7, THREADS = 3 };
static void* items[THREADS][ITEMS];
static void* early[USUAL_DEPTH + 1];
static pthread_barrier_t barrier;

SITE void* add_early(void) { return memset(malloc(NOTE), 1, NOTE); }
SITE void* add_item(void) { return memset(malloc(ITEM), 1, ITEM); }
SITE void* add_note(void) { return memset(malloc(NOTE), 1, NOTE); }
SITE void* add_summary(void) { return memset(malloc(3000), 1, 3000); }

static void add_items(void** list) {
  for (int index = 0; index < ITEMS; index++) list[index] = add_item();
}

static void free_each(void** list, int count) {
  for (int index = 0; index < count; index++) free(list[index]);
}

// Enough early blocks to fill a bin of the cache, one more, the items, and on top of the heap a note of that size.
static void* fill_heap(void) {
  for (int index = 0; index <= USUAL_DEPTH; index++) early[index] = add_early();
  add_summary();
  add_items(items[0]);
  return add_note();
}

// The note is the eighth freed block of its size. It stays cached, and keeps the heap, where a bin holds more than 7.
static void free_eighth(void) {
  void* note = fill_heap();
  free_each(early, USUAL_DEPTH);
  free(note);
  free_each(items[0], ITEMS);
}

// No call puts the note into the cache: malloc does so as it passes it on the way to another block of that size.
static void refill_cache(void) {
  void* note = fill_heap();
  void* cover = add_item();
  free_each(early, USUAL_DEPTH);
  // From 2.41 on, malloc returns the one that was freed first. Before, it returned the other.
  free(__GLIBC_PREREQ(2, 41) ? early[USUAL_DEPTH] : note);
  free(__GLIBC_PREREQ(2, 41) ? note : early[USUAL_DEPTH]);
  for (int index = 0; index <= USUAL_DEPTH; index++) early[index] = add_early();
  free(cover);
  free_each(items[0], ITEMS);
}

// Each thread frees its memory below one live block.
static void* work(void* list) {
  add_items(list);
  add_summary();
  free_each(list, ITEMS);
  pthread_barrier_wait(&barrier);
  return pause(), NULL;
}

static void start_threads(void) {
  pthread_barrier_init(&barrier, NULL, THREADS + 1);
  pthread_t thread;
  for (int index = 0; index < THREADS; index++) pthread_create(&thread, NULL, work, items[index]);
  pthread_barrier_wait(&barrier);
}

int main(int argc, char** argv) {
  (void)argc;
  if (has_flag(argv, "eighth")) free_eighth();
  if (has_flag(argv, "refill")) refill_cache();
  if (has_flag(argv, "threads")) start_threads();
  report(argv, 0);
}
