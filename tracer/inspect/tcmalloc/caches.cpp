#include "tracer/inspect/tcmalloc/caches.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>

#include "tracer/inspect/interface/memory_cache.h"

namespace mprofiler::tracer::gperftools {
namespace {

absl::flat_hash_map<uint64_t, uint32_t> threads_by_pointer(const InspectedProcess& process) {
  absl::flat_hash_map<uint64_t, uint32_t> tids;
  for (const InspectedThread& thread : process.threads()) {
    if (thread.thread_pointer != 0) tids[thread.thread_pointer] = thread.tid;
  }
  return tids;
}

// A thread gives its cache to pthread_setspecific, and glibc keeps the values of the first keys in its record of the
// thread. No other word of that record is the address of a cache.
absl::flat_hash_map<uint64_t, uint32_t> threads_by_specific_value(const InspectedProcess& process) {
  constexpr size_t kRecordWords = 170;  // a little past the end of those values
  absl::flat_hash_map<uint64_t, uint32_t> tids;
  for (const InspectedThread& thread : process.threads()) {
    std::array<uint64_t, kRecordWords> record{};
    process.read_some(thread.thread_pointer, record.data(), sizeof record);
    for (const uint64_t word : record) tids[word] = thread.tid;
  }
  return tids;
}

class CacheWalk {
 public:
  CacheWalk(const InspectedProcess& process, const SizeMap& classes, std::span<const Span> spans,
            ReadingBuilder& reading)
      : process_(process),
        classes_(classes),
        spans_(spans),
        reading_(reading),
        memory_(MemoryCache::for_pointers(process)) {}

  void read_transfer_cache(const CentralList& central, uint64_t size_class) {
    if (central.batch_count > central.transfer_cache.size()) {
      return report("transfer cache", size_class, "has more batches than fit");
    }
    for (const CentralList::Batch& batch : std::span(central.transfer_cache).first(central.batch_count)) {
      if (const auto fault = follow(batch.head, classes_.batch[size_class], size_class, 0)) {
        report("transfer cache", size_class, *fault);
      }
    }
  }

  void read_thread_caches(uint64_t variable, const Layout& layout) {
    auto tids = layout.cache_names_thread ? threads_by_pointer(process_) : threads_by_specific_value(process_);
    std::optional<uint64_t> next = process_.read<uint64_t>(variable);
    if (!next) return lose_thread_caches(process_.why_unreadable(variable));
    // A cycle would break a link back.
    for (uint64_t previous = 0; *next != 0;) {
      ThreadCache cache{};
      const size_t readable = process_.read_some(*next, &cache, sizeof cache);
      if (readable != sizeof cache) return lose_thread_caches(process_.why_unreadable(*next + readable));
      if (cache.previous(layout) != previous || !is_thread_cache(cache, classes_))
        return lose_thread_caches("is damaged");
      reading_.add_metadata({*next, *next + sizeof cache});
      // After a fork, the caches of the parent's other threads belong to no thread.
      read_thread_cache(cache, tids[layout.cache_names_thread ? cache.rest[0] : *next]);
      previous = std::exchange(*next, cache.next(layout));
    }
  }

 private:
  void lose_thread_caches(std::string_view why) {
    reading_.add_problem(
        fmt::format("A part of tcmalloc's list of thread caches {}, so some freed blocks count as in use.", why));
  }

  void report(std::string_view cache, uint64_t size_class, std::string_view fault) {
    reading_.add_problem(
        fmt::format("In tcmalloc's {}, the list of {}-byte blocks {}, so some freed blocks may count as in use.", cache,
                    classes_.size[size_class], fault));
  }

  void read_thread_cache(const ThreadCache& cache, uint32_t tid) {
    for (uint64_t size_class = 1; size_class < classes_.class_count; ++size_class) {
      const ThreadCache::List& list = cache.lists[size_class];
      if (const auto fault = follow(list.head, list.length, size_class, tid)) {
        report(tid != 0 ? fmt::format("cache of thread {}", tid) : "cache of a thread", size_class, *fault);
      }
    }
  }

  bool is_block(uint64_t address, uint64_t size_class) const {
    const auto span = std::ranges::upper_bound(spans_, address, {}, &Span::end);
    return span != spans_.end() && span->size_class == size_class && slots_of(*span, classes_).has_slot_at(address);
  }

  // Adds the blocks of a list up to its first fault, which it returns.
  std::optional<std::string> follow(uint64_t block, uint64_t length, uint64_t size_class, uint32_t tid) {
    if (block == 0 && length == 0) return std::nullopt;
    const auto kind =
        reading_.kind({.usable = classes_.size[size_class], .state = logformat::BlockKind::State::cached, .tid = tid});
    for (; block != 0 && length > 0; --length) {
      if (!is_block(block, size_class)) return "leads to an address that is no such block";
      if (!seen_.insert(block).second) return fmt::format("has the block at {:#x}, which was freed twice", block);
      reading_.add_blocks(block, kind);
      const auto link = memory_.get<uint64_t>(block);
      if (!link) return fmt::format("leads to {:#x}, and the memory there {}", block, process_.why_unreadable(block));
      block = *link;
    }
    if (block != 0 || length != 0) return "does not have the length that is noted for it";
    return std::nullopt;
  }

  const InspectedProcess& process_;
  const SizeMap& classes_;
  std::span<const Span> spans_;
  ReadingBuilder& reading_;
  MemoryCache memory_;
  absl::flat_hash_set<uint64_t> seen_;
};

}  // namespace

void read_caches(const InspectedProcess& process, const Variables& variables, std::span<const Span> spans,
                 std::span<const CentralList> central, ReadingBuilder& reading) {
  CacheWalk walk(process, variables.classes, spans, reading);
  for (uint64_t size_class = 1; size_class < central.size(); ++size_class) {
    walk.read_transfer_cache(central[size_class], size_class);
  }
  walk.read_thread_caches(variables.first_thread_cache, variables.layout);
}

}  // namespace mprofiler::tracer::gperftools
