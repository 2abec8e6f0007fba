// A program on a linked-in jemalloc whose names begin with PREFIX, as Rust programs have it. malloc stays glibc's.
// With an argument, it waits for a byte before it allocates and again before it ends.
#include "test_targets/known_answers/probe.h"

#define JOIN(prefix, name) prefix##name
#define WITH_PREFIX(prefix, name) JOIN(prefix, name)
#define JE(name) WITH_PREFIX(PREFIX, name)

void* JE(malloc)(size_t size);
void* JE(calloc)(size_t count, size_t size);
void* JE(realloc)(void* block, size_t size);
void* JE(mallocx)(size_t size, int flags);
void* JE(rallocx)(void* block, size_t size, int flags);
int JE(posix_memalign)(void** block, size_t alignment, size_t size);
void JE(free)(void* block);
void JE(sdallocx)(void* block, size_t size, int flags);

enum { MODULES = 20000, MODULE_BYTES = 4000, THREADS = 2 };

FRAME void probe_load_module(void) { memset(KEEP(JE(malloc)(MODULE_BYTES)), 1, MODULE_BYTES); }

FRAME void* probe_entry_points(void* unused) {
  JE(free)(KEEP(JE(realloc)(KEEP(JE(calloc)(3, 100)), 5000)));
  JE(sdallocx)(KEEP(JE(rallocx)(KEEP(JE(mallocx)(70, 0)), 900, 0)), 900, 0);
  void* aligned = NULL;
  CHECK(JE(posix_memalign)(&aligned, 256, 40) == 0);
  CHECK(JE(realloc)(aligned, TOO_BIG) == NULL);
  return unused;
}

MALLOC_PROBE(probe_glibc)

static void wait_for_byte(void) {
  char byte;
  CHECK(write(STDOUT_FILENO, "waiting\n", 8) == 8 && read(STDIN_FILENO, &byte, 1) == 1);
}

int main(int argc, char** argv) {
  (void)argv;
  if (argc > 1) wait_for_byte();
  EXPECT(probe_load_module, MODULES, (long)MODULES * MODULE_BYTES, (long)MODULES * MODULE_BYTES);
  EXPECT(probe_entry_points, (THREADS + 1) * 5, (THREADS + 1) * (300 + 5000 + 70 + 900 + 40), (THREADS + 1) * 40);
  EXPECT(probe_glibc, 100, 100 * 24, 3 * 24);
  for (int module = 0; module < MODULES; module++) probe_load_module();
  probe_glibc(100, 24, 3);

  pthread_t threads[THREADS];
  for (int index = 0; index < THREADS; index++) threads[index] = start_thread(probe_entry_points, NULL);
  for (int index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
  const pid_t child = fork();
  if (child == 0) _exit(probe_entry_points(NULL) != NULL);
  wait_for_success(child);
  if (argc > 1) wait_for_byte();
  return 0;
}
