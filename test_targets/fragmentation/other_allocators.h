/* What a preloaded allocator itself counts as allocated. Its functions are null where it is not loaded. */
#ifndef OTHER_ALLOCATORS_H
#define OTHER_ALLOCATORS_H

#if __has_include(<gperftools/malloc_extension_c.h>) && __has_include(<jemalloc/jemalloc.h>) && \
    __has_include(<mimalloc.h>)
#include <gperftools/malloc_extension_c.h>
#include <jemalloc/jemalloc.h>
#include <mimalloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#pragma weak mallctl
#pragma weak MallocExtension_GetNumericProperty
#pragma weak MallocExtension_ReleaseFreeMemory
#pragma weak mi_collect
#pragma weak mi_heap_get_default
#pragma weak mi_heap_visit_blocks

enum { MOST_MIMALLOC_HEAPS = 64 };
static mi_heap_t* mimalloc_heaps[MOST_MIMALLOC_HEAPS];
static int mimalloc_heap_count;

/* mimalloc counts only within the heap of each thread. Threads call this one after the other, and then stay idle. */
static inline void note_heap_of_thread(void) {
  if (!mi_heap_get_default) return;
  if (mimalloc_heap_count == MOST_MIMALLOC_HEAPS) abort();
  mimalloc_heaps[mimalloc_heap_count++] = mi_heap_get_default();
}

static inline bool add_mimalloc_area(const mi_heap_t* heap, const mi_heap_area_t* area, void* block, size_t size,
                                     void* total) {
  (void)heap, (void)block, (void)size;
  *(size_t*)total += area->used * area->block_size;
  return true;
}

static inline size_t jemalloc_figure(const char* name) {
  size_t value = 0, size = sizeof value;
  if (mallctl(name, &value, &size, NULL, 0) != 0) abort();  // NOLINT(modernize-use-nullptr): also C
  return value;
}

/* Writes " allocated=BYTES". jemalloc's figure takes in its thread caches, and its own blocks, which are `internal`. */
static inline void describe_other_allocator(char* text, size_t room) {
  size_t allocated = 0;
  if (mallctl) {
    uint64_t epoch = 1;
    if (mallctl("epoch", NULL, NULL, &epoch, sizeof epoch) != 0) abort();  // NOLINT(modernize-use-nullptr): also C
    snprintf(text, room, " allocated=%zu internal=%zu", jemalloc_figure("stats.allocated"),
             jemalloc_figure("stats.arenas.4096.internal"));
  } else if (MallocExtension_GetNumericProperty) {
    if (!MallocExtension_GetNumericProperty("generic.current_allocated_bytes", &allocated)) abort();
    snprintf(text, room, " allocated=%zu", allocated);
  } else if (mi_heap_visit_blocks) {
    note_heap_of_thread();
    for (int i = 0; i < mimalloc_heap_count; i++) {
      mi_heap_visit_blocks(mimalloc_heaps[i], false, add_mimalloc_area, &allocated);
    }
    snprintf(text, room, " allocated=%zu", allocated);
  }
}

static inline void purge_other_allocator(void) {
  if (mallctl) mallctl("arena.4096.purge", NULL, NULL, NULL, 0);  // NOLINT(modernize-use-nullptr): also C
  if (mi_collect) mi_collect(true);
  if (MallocExtension_ReleaseFreeMemory) MallocExtension_ReleaseFreeMemory();
}
#else
/* scripts/demo builds its example without the allocators' packages. */
#define note_heap_of_thread()
#define describe_other_allocator(text, room) (void)0
#define purge_other_allocator() (void)0
#endif

#endif
