// Usage: relay [without-clock]
// Threads pass a baton, and the holder allocates blocks whose sizes count upwards, so the true order of all calls is
// known. Some turns are long enough for a thread to become the sole writer of events, and others are a single call.
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>

enum { THREADS = 3, FIRST_SIZE = 1000, CALLS = 30000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t passed = PTHREAD_COND_INITIALIZER;
static long holder, calls;
static unsigned seed = 1;
static int forbids_clock;

__attribute__((noinline)) void* carry(size_t size) {
  void* volatile block = malloc(size);
  return block;
}

static void* run(void* number) {
  pthread_mutex_lock(&lock);
  while (calls < CALLS) {
    if (holder != (long)number) {
      pthread_cond_wait(&passed, &lock);
      continue;
    }
    if (forbids_clock && calls > CALLS / 2) prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    for (int left = 1 << rand_r(&seed) % 11; left > 0 && calls < CALLS; left--) free(carry(FIRST_SIZE + calls++));
    holder = (holder + 1) % THREADS;
    pthread_cond_broadcast(&passed);
  }
  pthread_mutex_unlock(&lock);
  return NULL;
}

int main(int argc, char** argv) {
  (void)argv;
  forbids_clock = argc > 1;
  pthread_t threads[THREADS];
  for (long i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, run, (void*)i);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
