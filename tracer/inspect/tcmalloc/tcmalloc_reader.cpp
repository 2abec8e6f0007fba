#include "tracer/inspect/tcmalloc/tcmalloc_reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "tracer/inspect/tcmalloc/caches.h"

namespace mprofiler::tracer::gperftools {
namespace {

// Adds the spans, and the blocks that they have given out.
class SpanWalk {
 public:
  SpanWalk(const InspectedProcess& process, const SizeMap& classes, ReadingBuilder& reading)
      : classes_(classes), reading_(reading), lists_(process) {}

  void run(std::span<const Span> spans, bool can_release) {
    for (; !spans.empty(); spans = spans.subspan(1)) {
      const Span& span = spans.front();
      const AddressSpan pages{span.start(), span.end()};
      reading_.add_region(pages, {});
      if (span.place() == Span::Place::free && can_release) reading_.add_free_run(pages);
      if (span.size_class != 0) reading_.add_slab(pages);
      if (span.place() != Span::Place::in_use || !reading_.wants_blocks_in_use()) continue;
      if (span.size_class != 0) {
        add_slots(spans);
      } else {
        reading_.add_blocks(pages.start, reading_.kind({.usable = pages.size()}));
      }
    }
  }

 private:
  bool is_worth_loading(const Span& span) const {
    if (span.size_class == 0 || span.free_list == 0) return false;
    const SlabSlots slots = slots_of(span, classes_);
    return slots.is_worth_loading(slots.count - span.slots_taken);
  }

  // Most slabs are small, so neighbours share a read.
  void load_with_neighbours(std::span<const Span> spans) {
    AddressSpan stretch{spans.front().start(), spans.front().end()};
    for (const Span& next : spans.subspan(1)) {
      if (next.start() != stretch.end || next.end() - stretch.start > SlabLists::kLargestLoad) break;
      if (!is_worth_loading(next)) break;
      stretch.end = next.end();
    }
    lists_.load(stretch);
  }

  // Of the first of `spans`.
  void add_slots(std::span<const Span> spans) {
    const Span& slab = spans.front();
    const SlabSlots slots = slots_of(slab, classes_);
    if (is_worth_loading(slab) && !lists_.has_loaded(slots.span())) load_with_neighbours(spans);
    lists_.begin(slots);
    const std::optional<uint64_t> length = lists_.follow(slab.free_list);
    if (length == slots.count - slab.slots_taken) {
      return lists_.add_unmarked(reading_, reading_.kind({.usable = slots.size}));
    }
    reading_.add_unread({slab.start(), slab.end()},
                        fmt::format("In tcmalloc's span at {:#x}, the list of free blocks {}.", slab.start(),
                                    length ? "does not have the length that is noted for it" : lists_.fault()));
  }

  const SizeMap& classes_;
  ReadingBuilder& reading_;
  SlabLists lists_;
};

template <class T>
std::vector<T> read_variable(const InspectedProcess& process, uint64_t address, size_t count, std::string_view name,
                             ReadingBuilder& reading) {
  std::vector<T> values(count);
  const size_t readable = process.read_some(address, values.data(), count * sizeof(T));
  if (readable == count * sizeof(T)) return values;
  reading.add_problem(fmt::format("A part of tcmalloc's {} {}.", name, process.why_unreadable(address + readable)));
  return {};
}

void check_page_heap(const PageHeap& heap, std::span<const Span> spans, ReadingBuilder& reading) {
  uint64_t all = 0, free = 0, returned = 0;
  for (const Span& span : spans) {
    all += span.pages * kPageBytes;
    if (span.place() == Span::Place::free) free += span.pages * kPageBytes;
    if (span.place() == Span::Place::returned) returned += span.pages * kPageBytes;
  }
  if (all != heap.system_bytes || free != heap.free_bytes || returned != heap.returned_bytes) {
    reading.add_problem("The spans in tcmalloc's page map do not add up to its own totals.");
  }
}

void check_central_lists(std::span<const CentralList> central, const SizeMap& classes, std::span<const Span> spans,
                         ReadingBuilder& reading) {
  std::array<uint64_t, kMostClasses> span_counts{}, free_slots{};
  for (const Span& span : spans) {
    if (span.size_class == 0) continue;
    ++span_counts[span.size_class];
    free_slots[span.size_class] += slots_of(span, classes).count - span.slots_taken;
  }
  for (uint64_t index = 1; index < central.size(); ++index) {
    if (central[index].lock != 0) {
      reading.add_problem("A thread holds the lock of one of tcmalloc's central lists.");
    } else if (central[index].span_count != span_counts[index] || central[index].free_slots != free_slots[index]) {
      reading.add_problem(
          fmt::format("tcmalloc's spans of {}-byte blocks do not add up to its own totals.", classes.size[index]));
    }
  }
}

// Empty if the variable was not found.
template <class T>
std::optional<T> read_setting(const Memory& memory, uint64_t address, const char* name, ReadingBuilder& reading) {
  const std::optional<T> value = address != 0 ? memory.read<T>(address) : std::nullopt;
  if (value) reading.add_setting(name, fmt::format("{}", *value));
  return value;
}

}  // namespace

void Reader::read(const InspectedProcess& process, ReadingBuilder& reading) const {
  const uint64_t class_count = variables_.classes.class_count;
  if (variables_.page_heap_lock != 0 && process.read<uint32_t>(variables_.page_heap_lock).value_or(0) != 0) {
    reading.add_problem("A thread holds the lock of tcmalloc's page heap.");
  }
  read_setting<uint8_t>(process, variables_.page_heap + offsetof(PageHeap, aggressive_decommit), "aggressive_decommit",
                        reading);
  read_setting<double>(process, variables_.release_rate, "release_rate", reading);
  read_setting<int64_t>(process, variables_.heap_limit, "heap_limit_mb", reading);
  read_setting<uint64_t>(process, variables_.thread_cache_limit, "max_total_thread_cache_bytes", reading);
  const auto keeps_pages =
      read_setting<uint8_t>(process, variables_.release_is_disabled, "disable_memory_release", reading);

  const auto heap = read_variable<PageHeap>(process, variables_.page_heap, 1, "page heap", reading);
  const auto central =
      read_variable<CentralList>(process, variables_.central_lists, class_count, "central cache", reading);
  reading.add_metadata({variables_.page_map_root() - kPageCacheBytes, variables_.page_heap + sizeof(PageHeap)});
  reading.add_metadata({variables_.central_lists, variables_.central_lists + class_count * sizeof(CentralList)});

  const std::vector<Span> spans = read_spans(process, variables_, reading);
  SpanWalk(process, variables_.classes, reading).run(spans, keeps_pages.value_or(0) == 0);
  read_caches(process, variables_, spans, central, reading);
  if (!heap.empty()) check_page_heap(heap.front(), spans, reading);
  check_central_lists(central, variables_.classes, spans, reading);
}

}  // namespace mprofiler::tracer::gperftools
