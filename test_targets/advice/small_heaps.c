/* Threads free their memory below one live block each. With glibc.malloc.hugetlb=2, an arena's heaps have 8 MiB.
 * Culprit: add_summary.  "fixed": allocate the summary first. */
#include <pthread.h>

#include "../fragmentation/probe.h"

enum { THREADS = 3, ITEMS = 15000, ITEM = 2040, SUMMARY = 3000 };

static pthread_barrier_t barrier;
static int fixed;

SITE void add_item(struct block** items) { push_new(items, ITEM); }
SITE void add_summary(struct block** summary) { push_new(summary, SUMMARY); }

static void* work(void* unused) {
  struct block *items = NULL, *summary = NULL;
  if (fixed) add_summary(&summary);
  for (int i = 0; i < ITEMS; i++) add_item(&items);
  if (!fixed) add_summary(&summary);
  pthread_barrier_wait(&barrier);
  free_oldest_first(&items);
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  free_all(&summary);
  return unused;
}

int main(int argc, char** argv) {
  (void)argc;
  fixed = has_flag(argv, "fixed");
  pthread_t threads[THREADS];
  pthread_barrier_init(&barrier, NULL, THREADS + 1);
  for (int i = 0; i < THREADS; i++) {
    if (pthread_create(&threads[i], NULL, work, NULL)) abort();
  }
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  report(argv, (size_t)THREADS * SUMMARY);
  pthread_barrier_wait(&barrier);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
