/* Idle threads, which never call malloc, keep the stack of one deep call. Culprit: start_worker. */
#include <pthread.h>

#include "../fragmentation/probe.h"

enum { WORKERS = 32 };

static pthread_barrier_t all_idle;
static int fixed;

SITE void use_stack(void) {
  char buffer[2 * MIB];
  memset(buffer, 1, sizeof buffer);
  __asm__ volatile("" ::"r"(buffer) : "memory");
}

static void* work(void* unused) {
  if (!fixed) use_stack();
  pthread_barrier_wait(&all_idle);
  pause();
  return unused;
}

SITE void start_worker(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, work, NULL) != 0) abort();
}

int main(int argc, char** argv) {
  (void)argc;
  fixed = has_flag(argv, "fixed");
  pthread_barrier_init(&all_idle, NULL, WORKERS + 1);
  for (int i = 0; i < WORKERS; i++) start_worker();
  pthread_barrier_wait(&all_idle);
  report(argv, 0);
}
