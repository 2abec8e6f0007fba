/* Eight workers run one after another and stay alive, like a thread pool.
 * Each gets its own arena, and none can reuse what the others freed.
 * Culprit: the arena count, plus add_result at the top of each arena.
 * "fixed": limit glibc to one arena, which still keeps one worker's waste.
 * "result_first": allocate each result below its batch, so that every arena can shrink. */
#include <pthread.h>
#include <semaphore.h>

#include "probe.h"

enum { WORKERS = 8, ITEMS = 6144, ITEM = 2040, RESULT = 4000 };

static struct block* results;
static int is_result_first;
static sem_t turn_done, may_exit;

SITE void add_item(struct block** batch) { push_new(batch, ITEM); }
SITE void add_result(void) { push_new(&results, RESULT); }

static void* worker(void* unused) {
  struct block* batch = NULL;
  if (is_result_first) add_result();
  for (int i = 0; i < ITEMS; i++) add_item(&batch);
  if (!is_result_first) add_result();
  free_all(&batch);
  note_heap_of_thread();
  sem_post(&turn_done);
  sem_wait(&may_exit);
  return unused;
}

int main(int argc, char** argv) {
  (void)argc;
  if (has_flag(argv, "fixed")) mallopt(M_ARENA_MAX, 1);
  is_result_first = has_flag(argv, "result_first");
  sem_init(&turn_done, 0, 0);
  sem_init(&may_exit, 0, 0);
  pthread_t threads[WORKERS];
  for (int i = 0; i < WORKERS; i++) {
    if (pthread_create(&threads[i], NULL, worker, NULL)) abort();
    sem_wait(&turn_done);
  }
  report(argv, (size_t)WORKERS * RESULT);
  for (int i = 0; i < WORKERS; i++) sem_post(&may_exit);
  for (int i = 0; i < WORKERS; i++) pthread_join(threads[i], NULL);
}
