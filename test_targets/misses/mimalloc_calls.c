// mimalloc's less common entry points. Those of version 3 are called if the library has them.
#include <dlfcn.h>
#include <limits.h>
#include <mimalloc.h>

#include "test_targets/known_answers/probe.h"

static mi_heap_t* heap;

FRAME void probe_thousands(void) {
  for (int round = 0; round < 1000; round++) {
    mi_free(KEEP(mi_heap_calloc_aligned(heap, 10, 100, 64)));
    mi_free(KEEP(mi_heap_alloc_new(heap, 1000)));
    mi_free(KEEP(mi_new_realloc(KEEP(mi_malloc(100)), 5000)));
  }
}

// The offset is the sixth argument.
FRAME void probe_offset(void) {
  char* block =
      KEEP(mi_heap_recalloc_aligned_at(heap, KEEP(mi_heap_zalloc_aligned_at(heap, 50, 128, 24)), 30, 100, 128, 24));
  CHECK((uintptr_t)(block + 24) % 128 == 0);
}

FRAME void probe_reallocations(void) {
  void* block = KEEP(mi_new_n(2, 50));
  CHECK(mi_expand(block, 101) == block && mi_expand(block, 1 << 20) == NULL);
  CHECK(mi_reallocarr(&block, 10, 70) == 0 && mi_reallocarr(&block, 1, TOO_BIG) != 0);
  block = KEEP(mi_new_reallocn(block, 3, 1000));
  CHECK(mi_reallocf(block, TOO_BIG) == NULL);
}

FRAME void probe_texts(void) {
  char buffer[PATH_MAX];
  char* value = NULL;
  // Empty at any width of a character.
  static const int wide = 0;
  const long wide_bytes = (long)mi_usable_size(KEEP(mi_wcsdup((const void*)&wide)));
  EXPECT(probe_texts, 4, wide_bytes + 5 + 2 + 6, wide_bytes);
  mi_free(KEEP(mi_heap_strndup(heap, "abcdefgh", 4)));
  mi_free(KEEP(mi_realpath("/", NULL)));
  CHECK(KEEP(mi_realpath("/", buffer)) == buffer);
  CHECK(mi_dupenv_s(&value, NULL, "MISSES_TEXT") == 0 && value != NULL);
  mi_free(value);
}

FRAME void probe_destroyed(void) {
  mi_heap_t* doomed = mi_heap_new();
  for (int index = 0; index < 1000; index++) {
    void* block = KEEP(mi_heap_malloc(doomed, 10 + index % 2 * 1000));
    if (index % 3 == 0) mi_free(block);
  }
  mi_heap_destroy(doomed);
  NO_TAIL_CALL();
}

FRAME void probe_version_3(void) {
  void* (*default_theap)(void) = dlsym(RTLD_DEFAULT, "mi_theap_get_default");
  void* (*theap_malloc)(void*, size_t) = dlsym(RTLD_DEFAULT, "mi_theap_malloc");
  void* (*umalloc)(size_t, size_t*) = dlsym(RTLD_DEFAULT, "mi_umalloc");
  void (*free_small)(void*) = dlsym(RTLD_DEFAULT, "mi_free_small");
  if (default_theap == NULL) return;
  EXPECT(probe_version_3, 2, 300, 0);
  size_t usable = 0;
  free_small(theap_malloc(default_theap(), 100));
  free_small(umalloc(200, &usable));
  CHECK(usable >= 200);
}

int main(void) {
  EXPECT(probe_thousands, 4000, 1000 * (1000 + 1000 + 100 + 5000), 0);
  EXPECT(probe_offset, 2, 50 + 3000, 3000);
  EXPECT(probe_reallocations, 4, 100 + 101 + 700 + 3000, 0);
  EXPECT(probe_destroyed, 1000, 500 * (10 + 1010), 0);
  setenv("MISSES_TEXT", "value", 1);
  heap = mi_heap_new();
  probe_thousands();
  probe_offset();
  probe_reallocations();
  probe_texts();
  probe_destroyed();
  probe_version_3();
}
