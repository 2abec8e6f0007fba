#include "tracer/inspect/tcmalloc/variables.h"

#include <fmt/core.h>

#include <algorithm>

#include "logformat/support/error.h"
#include "tracer/inspect/interface/memory_cache.h"

namespace mprofiler::tracer::gperftools {
namespace {

bool is_size_map(const SizeMap& classes) {
  if (classes.class_count < 2 || classes.class_count > kMostClasses || classes.size[0] != 0) return false;
  for (uint64_t index = 1; index < classes.class_count; ++index) {
    const uint64_t size = classes.size[index], pages = classes.pages[index];
    if (size <= classes.size[index - 1] || size % 8 != 0 || classes.batch[index] == 0) return false;
    if (pages > 4 * kLargestClass / kPageBytes || pages * kPageBytes < size) return false;
  }
  return classes.size[classes.class_count - 1] == kLargestClass;
}

std::optional<SizeMap> find_size_map(const ModuleSearch& search, const Layout& layout) {
  constexpr uint64_t kFirstTwoSizes = uint64_t{16} << 32 | 8;
  std::optional<SizeMap> classes;
  const uint64_t found = search.find_word(ModuleSearch::Part::all, [&](uint64_t address, uint64_t word) {
    if (word != kFirstTwoSizes) return false;
    const uint64_t start = address - offsetof(SizeMap, size) - sizeof(uint32_t);
    classes = search.process().read<SizeMap>(start);
    if (!classes) return false;
    const uint64_t count = start + offsetof(SizeMap, class_count) + 8 * layout.class_count_index;
    classes->class_count = search.process().read<uint64_t>(count).value_or(0);
    return is_size_map(*classes);
  });
  return found != 0 ? classes : std::nullopt;
}

// Class 0 is never used, so its rings lead back to their heads.
uint64_t find_central_lists(const ModuleSearch& search, const Memory& memory, const SizeMap& classes) {
  constexpr uint64_t kLink = offsetof(CentralList, full_spans) + offsetof(Span, next);
  const uint64_t found = search.find_word(ModuleSearch::Part::all, [&](uint64_t address, uint64_t word) {
    if (word != address - offsetof(Span, next)) return false;
    for (uint64_t index = 0; index < classes.class_count; ++index) {
      const auto list = memory.read<CentralList>(address - kLink + index * sizeof(CentralList));
      if (!list || list->size_class != index || list->open_spans.next == 0) return false;
    }
    return true;
  });
  return found != 0 ? found - kLink : 0;
}

uint64_t find_page_heap(const ModuleSearch& search, const Memory& memory) {
  const AddressSpan code{search.module().code_mapping.start, search.module().code_end};
  const auto is_head = [](const Span& span) {
    return span.first_page == 0 && span.pages == 0 && span.next != 0 && span.previous != 0 && span.free_list == 0;
  };
  return search.find_word(ModuleSearch::Part::all, [&](uint64_t address, uint64_t word) {
    if (!code.contains(word)) return false;
    const auto first = memory.read<Span>(address + offsetof(PageHeap, rings_of_short_spans));
    if (!first || !is_head(*first)) return false;
    const auto heap = memory.read<PageHeap>(address);
    return heap && std::ranges::all_of(heap->rings_of_short_spans, is_head) && heap->system_bytes % kPageBytes == 0;
  });
}

// Other variables may point to the first cache too, but only this one comes right after the number of caches.
uint64_t find_first_thread_cache(const ModuleSearch& search, const Memory& memory, const Variables& known) {
  const AddressSpan page_heap{known.page_map_root() - kPageCacheBytes, known.page_heap + sizeof(PageHeap)};
  return search.find_word(ModuleSearch::Part::all, [&](uint64_t address, uint64_t word) {
    if (word % 64 != 0 || page_heap.contains(address)) return false;
    uint32_t count = 0;
    for (uint64_t previous = 0; word != 0; ++count) {
      const auto cache = memory.read<ThreadCache>(word);
      if (!cache || !is_thread_cache(*cache, known.classes) || cache->previous(known.layout) != previous) return false;
      previous = std::exchange(word, cache->next(known.layout));
    }
    return memory.read<uint32_t>(address - 8) == count;
  });
}

uint64_t find_flag(const ModuleSearch& search, std::string_view type, std::string_view name) {
  const std::string space = fmt::format("FLAG__namespace_do_not_use_directly_use_DECLARE_{}_instead", type);
  const std::string variable = fmt::format("FLAGS_{}", name);
  return search.symbol(fmt::format("_ZN{}{}{}{}E", space.size(), space, variable.size(), variable));
}

}  // namespace

bool is_thread_cache(const ThreadCache& cache, const SizeMap& classes) {
  for (uint64_t index = 0; index < classes.class_count; ++index) {
    if (cache.lists[index].block_size != classes.size[index]) return false;
  }
  return true;
}

std::optional<Variables> find_variables(const ModuleSearch& search, const Layout& layout) {
  const auto require = [&](bool is_found, std::string_view what) {
    if (is_found) return;
    if (const auto why = search.why_data_is_unreadable()) throw Error(fmt::format("a part of its data {}", *why));
    if (!what.empty()) throw Error(fmt::format("its {} is damaged, or not laid out as in a default build", what));
  };
  const std::optional<SizeMap> classes = find_size_map(search, layout);
  const MemoryCache memory = MemoryCache::for_pointers(search.process());
  Variables found{.layout = layout, .page_heap = find_page_heap(search, memory)};
  require(classes.has_value(), found.page_heap != 0 ? "table of size classes" : "");
  if (!classes) return std::nullopt;
  require(found.page_heap != 0, "page heap");
  found.classes = *classes;
  found.central_lists = find_central_lists(search, memory, *classes);
  require(found.central_lists != 0, "central cache");
  found.first_thread_cache = search.symbol("_ZN8tcmalloc11ThreadCache13thread_heaps_E");
  if (found.first_thread_cache == 0) found.first_thread_cache = find_first_thread_cache(search, memory, found);
  require(found.first_thread_cache != 0, "list of thread caches");

  found.page_heap_lock = layout.lock_is_in_page_heap ? found.page_map_root() - kPageCacheBytes - 8
                                                     : search.symbol("_ZN8tcmalloc6Static14pageheap_lock_E");
  found.thread_cache_limit = search.symbol("_ZN8tcmalloc11ThreadCache26overall_thread_cache_size_E");
  found.release_rate = find_flag(search, "double", "tcmalloc_release_rate");
  found.heap_limit = find_flag(search, "int64", "tcmalloc_heap_limit_mb");
  found.release_is_disabled = find_flag(search, "bool", "malloc_disable_memory_release");
  return found;
}

}  // namespace mprofiler::tracer::gperftools
