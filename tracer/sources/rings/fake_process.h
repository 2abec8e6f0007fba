// For tests and fuzzing: a collector whose rings the caller fills in place of a shim.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "tracer/sources/rings/ring_collector.h"

namespace mprofiler::tracer {

class FakeProcess {
 public:
  FakeProcess(Recording& recording, uint32_t ring_count, bool estimates_live_bytes = true)
      : sink_(recording),
        image_(sink_, {.pid = static_cast<uint32_t>(getpid())}),
        collector_(image_, estimates_live_bytes),
        size_(ring::ring_offset(ring_count)),
        memory_(static_cast<char*>(
            mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, collector_.memory().get(), 0))) {
    reinterpret_cast<ring::ProcessHeader*>(memory_)->ring_count = ring_count;
  }
  FakeProcess(const FakeProcess&) = delete;
  ~FakeProcess() { munmap(memory_, size_); }

  RingCollector& collector() { return collector_; }
  ring::RingHeader& header(uint32_t ring) {
    return *reinterpret_cast<ring::RingHeader*>(memory_ + ring::ring_offset(ring));
  }

  // Appends the words and commits them, as RingWriter does.
  void commit(uint32_t ring, const std::vector<uint64_t>& words) {
    uint32_t position = header(ring).head;
    auto* const slots = reinterpret_cast<uint64_t*>(&header(ring) + 1);
    for (const uint64_t word : words) slots[position++ % (ring::ring_bytes(ring) / sizeof word)] = word;
    const ring::Type type = words.empty() ? ring::Type::time : ring::type_of(words[0]);
    if (ring::is_ordered(type)) header(ring).order += ring::order_step_of(words[0]);
    header(ring).head = position;
  }

  // Commits an ordered record, whose first word lacks its step.
  void commit_at(uint32_t ring, uint64_t order, std::vector<uint64_t> words) {
    if (order - header(ring).order > UINT32_MAX) {
      commit(ring, {ring::first_word(ring::Type::order, ring::kOrderWords), order});
      header(ring).order = order;
    }
    words[0] |= ring::first_word({}, 0, order - header(ring).order);
    commit(ring, words);
  }

 private:
  EventSink sink_;
  ProcessImage image_;
  RingCollector collector_;
  size_t size_;
  char* memory_;
};

}  // namespace mprofiler::tracer
