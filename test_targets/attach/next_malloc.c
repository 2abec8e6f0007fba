// Gives a program a malloc and a free of its own, which pass each call on to the next definition: the shim's.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <stddef.h>

void* malloc(size_t size) {
  static void* (*next)(size_t);
  if (!next) *(void**)&next = dlsym(RTLD_NEXT, "malloc");
  return next(size);
}

void free(void* block) {
  static void (*next)(void*);
  if (!next) *(void**)&next = dlsym(RTLD_NEXT, "free");
  next(block);
}
