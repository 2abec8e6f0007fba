/* Freeing one big mapped buffer raises glibc's trim threshold. After that each
 * worker's arena keeps a large free top chunk, and malloc_trim does not shrink
 * the top of a non-main arena. The program holds nothing.
 * Culprit: the free in load_config.  "fixed": set the trim threshold. */
#include <pthread.h>
#include <semaphore.h>

#include "probe.h"

enum { WORKERS = 8, ITEMS = 6144, ITEM = 2040 };

static sem_t turn_done, may_exit;

SITE void add_item(struct block** batch) { push_new(batch, ITEM); }

SITE void load_config(void) {
  struct block* text = NULL;
  push_new(&text, 8 * MIB);
  free_all(&text);
}

static void* worker(void* unused) {
  struct block* batch = NULL;
  for (int i = 0; i < ITEMS; i++) add_item(&batch);
  free_all(&batch);
  note_heap_of_thread();
  sem_post(&turn_done);
  sem_wait(&may_exit);
  return unused;
}

int main(int argc, char** argv) {
  (void)argc;
  if (has_flag(argv, "fixed")) mallopt(M_TRIM_THRESHOLD, 128 * KIB);
  load_config();
  sem_init(&turn_done, 0, 0);
  sem_init(&may_exit, 0, 0);
  pthread_t threads[WORKERS];
  for (int i = 0; i < WORKERS; i++) {
    if (pthread_create(&threads[i], NULL, worker, NULL)) abort();
    sem_wait(&turn_done);
  }
  report(argv, 0);
  for (int i = 0; i < WORKERS; i++) sem_post(&may_exit);
  for (int i = 0; i < WORKERS; i++) pthread_join(threads[i], NULL);
}
