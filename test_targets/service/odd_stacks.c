/* Stacks that are easily mistaken for something else. The argument chooses:
 * "supplied":  a thread runs on the last MiB of a pool that the program has filled.
 * "unguarded": unjoined threads without guard pages, whose stacks the kernel joins into one mapping.
 * "forked":    the child of a process with threads has their stacks, but not the threads. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "../fragmentation/probe.h"

enum { POOL_SIZE = 32 << 20 };

static sem_t started;

static void* work(void* stays) {
  volatile char scratch[64 * KIB];
  for (size_t at = 0; at < sizeof scratch; at += 512) scratch[at] = 1;
  sem_post(&started);
  if (stays) pause();
  return NULL;
}

SITE char* map_pool(void) {
  return memset(mmap(NULL, POOL_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, POOL_SIZE);
}

SITE void start_threads(int count, const pthread_attr_t* attributes, int stays) {
  for (pthread_t thread; count > 0; count--) {
    if (pthread_create(&thread, attributes, work, stays ? &started : NULL) != 0) abort();
    sem_wait(&started);
  }
}

int main(int argc, char** argv) {
  (void)argc;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (has_flag(argv, "supplied")) {
    pthread_attr_setstack(&attributes, map_pool() + POOL_SIZE - MIB, MIB);
    start_threads(1, &attributes, 1);
  } else if (has_flag(argv, "unguarded")) {
    pthread_attr_setguardsize(&attributes, 0);
    start_threads(100, &attributes, 0);
    while (proc_kib("/proc/self/status", "Threads:") > 1) usleep(1000);
  } else {
    start_threads(100, &attributes, 1);
    if (fork() != 0) return wait(NULL) < 0;
  }
  report(argv, 0);
}
