// Locks all its memory, which fits the 8 MiB that an ordinary user may lock. It prints what the kernel then says.
//
// Usage: lock_all SCENE
//   both, current, future, on_fault  the flags
//   syscall                          both flags, through syscall()
//   threads                          starts threads afterwards
//   child                            locks in a forked child
//   too_large                        has mapped more than the limit, so the call must fail
#include "probe.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>

MALLOC_PROBE(probe_locked)

enum { kThreads = 4, kStackBytes = 64 << 10, kMebibyte = 1 << 20 };
static const char* scene;

static int is_scene(const char* name) { return strcmp(scene, name) == 0; }

// Whether the mapping that holds `address` has the flag "lo" in smaps.
static int is_locked(const void* address) {
  FILE* smaps = fopen("/proc/self/smaps", "r");
  char line[512];
  int is_inside = 0, result = 0;
  while (fgets(line, sizeof line, smaps) != NULL) {
    uintptr_t start, end;
    if (sscanf(line, "%lx-%lx ", &start, &end) == 2) is_inside = (uintptr_t)address - start < end - start;
    if (is_inside && strncmp(line, "VmFlags:", 8) == 0) result = strstr(line, " lo ") != NULL;
  }
  fclose(smaps);
  return result;
}

static pthread_barrier_t all_running;

static void* allocate(void* unused) {
  probe_locked(10, 100, 0);
  pthread_barrier_wait(&all_running);
  return unused;
}

static void run_threads(void) {
  pthread_attr_t small_stack;
  pthread_attr_init(&small_stack);
  pthread_attr_setstacksize(&small_stack, kStackBytes);
  pthread_barrier_init(&all_running, NULL, kThreads);
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; i++) CHECK(pthread_create(&threads[i], &small_stack, allocate, NULL) == 0);
  for (int i = 0; i < kThreads; i++) CHECK(pthread_join(threads[i], NULL) == 0);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  scene = argv[1];
  // An arena for a thread takes 64 MiB of addresses.
  mallopt(M_ARENA_MAX, 1);
  const pid_t child = is_scene("child") ? fork() : 0;
  if (child != 0) {
    wait_for_success(child);
    return 0;
  }
  const int calls = is_scene("threads") ? 10 + kThreads * 10 : 10;
  EXPECT(probe_locked, calls, calls * 100, 0);
  void* const before = malloc(is_scene("too_large") ? 9 * kMebibyte : 100);

  int flags = is_scene("current") ? MCL_CURRENT : is_scene("future") ? MCL_FUTURE : MCL_CURRENT | MCL_FUTURE;
  if (is_scene("on_fault")) flags |= MCL_ONFAULT;
  const long result = is_scene("syscall") ? syscall(SYS_mlockall, flags) : mlockall(flags);
  const int error = result == 0 ? 0 : errno;

  probe_locked(10, 100, 0);
  if (is_scene("threads")) run_threads();
  // This fits only if the shim's memory is not locked.
  void* const after = malloc(4 * kMebibyte);
  CHECK(after != NULL);
  printf("error %d, locked: code %d, stack %d, before %d, after %d\n", error, is_locked(main), is_locked(&flags),
         is_locked(before), is_locked(after));
}
