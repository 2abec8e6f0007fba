#include "analyzer/whatif/worker/allocator.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <malloc.h>

#include <cstdlib>

#include "analyzer/whatif/worker/oldest_symbols.h"

namespace mprofiler::analyzer::whatif {
namespace {

thread_local void* loaned_memory = nullptr;
thread_local size_t loaned_size = 0;
thread_local bool is_looking_up = false;

// Before glibc 2.34, dlsym asks calloc for a place for its errors, and goes without if there is none.
void* look_up(const char* name) {
  is_looking_up = true;
  void* found = dlsym(RTLD_NEXT, name);
  is_looking_up = false;
  return found;
}

// Libraries may call these from their constructors, before main.
template <class Function>
Function* next_definition(Function*& known, const char* name) {
  if (known == nullptr) known = reinterpret_cast<Function*>(look_up(name));
  return known;
}

void* (*next_calloc)(size_t, size_t) = nullptr;
void (*next_free)(void*) = nullptr;

}  // namespace

void* allocator_calloc(size_t size) { return next_definition(next_calloc, "calloc")(1, size); }
void allocator_free(void* block) { next_definition(next_free, "free")(block); }

void return_free_pages() {
  if (library_of_malloc() == nullptr) {
    malloc_trim(0);
  } else if (void* mallctl = look_up("mallctl")) {
    using Control = int(const char*, void*, size_t*, void*, size_t);
    reinterpret_cast<Control*>(mallctl)("arena.4096.purge", nullptr, nullptr, nullptr, 0);
  } else if (void* collect = look_up("mi_collect")) {
    reinterpret_cast<void (*)(bool)>(collect)(true);
  } else if (void* release = look_up("MallocExtension_ReleaseFreeMemory")) {
    reinterpret_cast<void (*)()>(release)();
  }
}

const char* library_of_malloc() {
  Dl_info allocator{}, libc{};
  dladdr(look_up("malloc"), &allocator);
  dladdr(gnu_get_libc_version(), &libc);
  return allocator.dli_fbase == libc.dli_fbase ? nullptr : allocator.dli_fname;
}

ThreadTableLoan::ThreadTableLoan(void* memory, size_t size) {
  loaned_memory = memory;
  loaned_size = size;
}

ThreadTableLoan::~ThreadTableLoan() {
  loaned_memory = nullptr;
  loaned_size = 0;
}

extern "C" void* calloc(size_t count, size_t size) noexcept {
  if (is_looking_up) return nullptr;
  if (loaned_size == 0 || count * size > loaned_size) return next_definition(next_calloc, "calloc")(count, size);
  loaned_size = 0;
  return loaned_memory;
}

extern "C" void free(void* block) noexcept {
  if (block != loaned_memory) allocator_free(block);
}

}  // namespace mprofiler::analyzer::whatif
