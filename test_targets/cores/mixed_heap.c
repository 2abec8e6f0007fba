/* A small heap with something of everything: several threads, one of which has ended, blocks of many sizes, full
 * caches, and blocks that another thread freed. It prints "ready", and waits for its input to end. Arguments:
 *   small     few blocks, and none that is large
 *   zeros     adds 8 MiB of resident zeros, and 4 MiB of shared memory
 *   dontdump  adds a block of 8 MiB whose inner pages are kept out of cores
 *   overflow  on a byte of input, overruns a block and frees its neighbour, at which glibc aborts */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { kThreads = 3, kMostBlocks = 400, kPage = 4096, kMiB = 1 << 20 };

static char** arguments;
static void* blocks[kThreads + 1][kMostBlocks];
static pthread_barrier_t step;

static int has_flag(const char* flag) {
  for (char** word = arguments + 1; *word != NULL; ++word) {
    if (strcmp(*word, flag) == 0) return 1;
  }
  return 0;
}

/* The fuzzer takes this byte for the contents of a block. */
static char* filled(size_t size) {
  char* block = malloc(size);
  if (block == NULL) abort();
  return memset(block, 0x5a, malloc_usable_size(block));
}

static void use_heap(size_t thread) {
  static const size_t sizes[] = {8, 24, 24, 48, 100, 100, 200, 500, 1000, 3000};
  const int count = has_flag("small") ? 20 : kMostBlocks;
  for (int index = 0; index < count; ++index) {
    blocks[thread][index] = filled(index % 100 == 99 ? (size_t)index * 700 : sizes[index % 10]);
  }
  pthread_barrier_wait(&step);
  for (int index = 0; index < count; ++index) {
    if (index % 3 == 0) free(blocks[thread][index]);
    if (index % 21 == 1) free(blocks[(thread + 1) % (kThreads + 1)][index]);
  }
  pthread_barrier_wait(&step);
}

static void* run_thread(void* number) {
  use_heap((size_t)number);
  while ((size_t)number != kThreads) pause();
  return NULL;
}

int main(int count, char** words) {
  (void)count;
  arguments = words;
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 64 << 10);
  pthread_barrier_init(&step, NULL, kThreads + 1);
  pthread_t last;
  for (size_t thread = 1; thread <= kThreads; ++thread) {
    if (pthread_create(&last, &attributes, run_thread, (void*)thread) != 0) abort();
  }
  use_heap(0);
  pthread_join(last, NULL);

  if (!has_flag("small")) {
    filled(kMiB);
    free(aligned_alloc(kPage, 3 * kPage));
  }
  if (has_flag("zeros")) {
    memset(filled(8 * kMiB), 0, 8 * kMiB);
    memset(mmap(NULL, 4 * kMiB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), 1, 4 * kMiB);
  }
  if (has_flag("dontdump")) {
    const uintptr_t inner = ((uintptr_t)filled(8 * kMiB) + kPage) / kPage * kPage;
    if (madvise((void*)inner, 8 * kMiB - 2 * kPage, MADV_DONTDUMP) != 0) abort();
  }
  char *overrun = filled(5000), *neighbour = filled(5000), byte;
  if (write(STDOUT_FILENO, "ready\n", 6) != 6) abort();
  if (read(STDIN_FILENO, &byte, 1) == 1 && has_flag("overflow")) {
    memset(overrun, 0x41, malloc_usable_size(overrun) + sizeof(size_t));
    free(overrun);
    free(neighbour);
  }
  return 0;
}
