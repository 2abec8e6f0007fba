// For tests and fuzzing: a collector whose rings the caller fills in place of a shim.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "tracer/sources/rings/ring_collector.h"

namespace mprofiler::tracer {

class FakeProcess {
 public:
  FakeProcess(Recording& recording, uint32_t ring_count)
      : sink_(recording),
        image_(sink_, {.pid = static_cast<uint32_t>(getpid())}),
        collector_(image_, true),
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
    const uint64_t head = header(ring).head;
    auto position = static_cast<uint32_t>(head);
    auto* const slots = reinterpret_cast<uint64_t*>(&header(ring) + 1);
    for (const uint64_t word : words) slots[position++ % (ring::ring_bytes(ring) / sizeof word)] = word;
    const bool is_ordered = !words.empty() && ring::is_ordered(ring::type_of(words[0]));
    header(ring).head = uint64_t{ring::order_of(is_ordered ? words[0] : head)} << 32 | position;
  }

 private:
  EventSink sink_;
  ProcessImage image_;
  RingCollector collector_;
  size_t size_;
  char* memory_;
};

}  // namespace mprofiler::tracer
