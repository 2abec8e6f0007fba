/* Lets a program talk to mprofiler. There is nothing to link, and in a program that is not being recorded each call
 * is one load and one branch. All calls may be made from any thread. Works as C99 and as C++. */
#ifndef MPROFILER_H
#define MPROFILER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Not for direct use. Later releases only append to it. */
struct mprofiler_api {
  void (*mark)(const char* name);
  void (*counter)(const char* name, double value);
  void (*pool_alloc)(const char* pool, const void* block, size_t size);
  void (*pool_free)(const char* pool, const void* block);
};

#define MPROFILER_NOTE_NAME "mprofiler"
#define MPROFILER_NOTE_API 1

#ifndef MPROFILER_SHIM

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__)) && defined(__GNUC__)
/* The shim finds this pointer through an ELF note and fills it in. A weak reference to the shim would stay null in a
 * program that is not position-independent, and in one that mprofiler attaches to later. */
extern const struct mprofiler_api* volatile mprofiler_api_pointer;
/* NOLINTNEXTLINE(misc-definitions-in-headers) */
__attribute__((weak, used, visibility("hidden"))) const struct mprofiler_api* volatile mprofiler_api_pointer = NULL;
__asm__(
    ".pushsection .note.mprofiler, \"a\", %note\n"
    ".balign 4\n"
    ".long 10, 4, 1\n"
    ".asciz \"" MPROFILER_NOTE_NAME
    "\"\n"
    ".balign 4\n"
    ".long mprofiler_api_pointer - .\n"
    ".popsection\n");
#else
static const struct mprofiler_api* const mprofiler_api_pointer = NULL;
#endif

/* Names this moment, for `--at mark:NAME`. Returns once the tracer has sampled which pages are resident. */
static inline void mprofiler_mark(const char* name) {
  const struct mprofiler_api* api = mprofiler_api_pointer;
  if (api) api->mark(name);
}

/* Adds a point to the series `name`, which the timeline shows beside the heap. */
static inline void mprofiler_counter(const char* name, double value) {
  const struct mprofiler_api* api = mprofiler_api_pointer;
  if (api) api->counter(name, value);
}

/* Reports a block that the program's own pool `pool` has just handed out. */
static inline void mprofiler_pool_alloc(const char* pool, const void* block, size_t size) {
  const struct mprofiler_api* api = mprofiler_api_pointer;
  if (api) api->pool_alloc(pool, block, size);
}

/* Reports a block that is about to go back to `pool`. */
static inline void mprofiler_pool_free(const char* pool, const void* block) {
  const struct mprofiler_api* api = mprofiler_api_pointer;
  if (api) api->pool_free(pool, block);
}

#endif /* MPROFILER_SHIM */

#ifdef __cplusplus
}
#endif

#endif /* MPROFILER_H */
