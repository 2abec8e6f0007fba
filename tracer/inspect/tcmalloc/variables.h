// Finds tcmalloc's variables. Most are hidden, so they are known by their contents.
#pragma once

#include "tracer/inspect/interface/module_search.h"
#include "tracer/inspect/tcmalloc/structures.h"

namespace mprofiler::tracer::gperftools {

struct Variables {
  Layout layout{};
  SizeMap classes{};  // it never changes
  uint64_t central_lists = 0, page_heap = 0, first_thread_cache = 0;
  // These are 0 in a program without symbols.
  uint64_t page_heap_lock = 0, release_rate = 0, heap_limit = 0, thread_cache_limit = 0, release_is_disabled = 0;

  uint64_t page_map_root() const { return page_heap - kRootEntries * 8; }
};

// Empty if tcmalloc has not started yet. Throws Error, with the end of a sentence, if only some can be found.
std::optional<Variables> find_variables(const ModuleSearch& search, const Layout& layout);

// Whether its lists are for the sizes of `classes`.
bool is_thread_cache(const ThreadCache& cache, const SizeMap& classes);

}  // namespace mprofiler::tracer::gperftools
