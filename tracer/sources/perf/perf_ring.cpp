#include "tracer/sources/perf/perf_ring.h"

#include <cstring>
#include "logformat/support/page_size.h"

namespace mprofiler::tracer {

std::optional<PerfRing> PerfRing::map(const Descriptor& event, size_t bytes) {
  const size_t mapped_bytes = bytes + page_size();
  void* memory = mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
  if (memory == MAP_FAILED) return std::nullopt;
  return PerfRing(static_cast<perf_event_mmap_page*>(memory), mapped_bytes);
}

std::string_view PerfRing::front() {
  // Pairs with the kernel's barrier between writing a record and moving the head.
  if (__atomic_load_n(&page_->data_head, __ATOMIC_ACQUIRE) == page_->data_tail) return {};
  const char* data = reinterpret_cast<const char*>(page_.get()) + page_->data_offset;
  const size_t offset = page_->data_tail % page_->data_size;
  // Records are aligned to 8 bytes, so a header never wraps.
  perf_event_header header{};
  std::memcpy(&header, data + offset, sizeof header);
  const size_t before_end = page_->data_size - offset;
  if (front_size_ == 0 && header.size > before_end) {
    joined_.assign(data + offset, before_end).append(data, header.size - before_end);
  }
  front_size_ = header.size;
  return header.size > before_end ? joined_ : std::string_view(data + offset, header.size);
}

void PerfRing::pop() {
  // Pairs with the kernel's read of the tail before it overwrites the record.
  __atomic_store_n(&page_->data_tail, page_->data_tail + std::exchange(front_size_, 0), __ATOMIC_RELEASE);
}

}  // namespace mprofiler::tracer
