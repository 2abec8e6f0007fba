// Prints where a fixed series of calls lands, relative to the heap's start, and glibc's own totals.
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../glibc_releases/older_glibc.h"

static void* idle(void* unused) { return unused; }

int main(void) {
  printf("in use before main: %zu\n", mallinfo2().uordblks);
  const char* start = (char*)sbrk(0) - mallinfo2().arena;
  void* blocks[256] = {0};
  uint32_t state = 1;
  for (int i = 0; i < 20000; i++) {
    state = state * 1664525 + 1013904223;
    void** block = &blocks[state >> 24];
    const size_t size = 1 + (state >> 8) % (i % 7 ? 300 : 30000);
    if (i % 4 == 0) {
      *block = realloc(*block, size);
    } else {
      free(*block);
      *block = i % 4 == 1 ? malloc(size) : i % 4 == 2 ? calloc(1, size) : memalign(64, size);
    }
    printf("%td\n", (char*)*block - start);
  }

  // The loader allocates a block for each thread, whose size depends on the modules with thread-local storage.
  pthread_t thread;
  pthread_create(&thread, NULL, idle, NULL);
  pthread_join(thread, NULL);
  printf("in use at the end: %zu\n", mallinfo2().uordblks);
}
