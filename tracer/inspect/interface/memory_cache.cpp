#include "tracer/inspect/interface/memory_cache.h"

#include <algorithm>

namespace mprofiler::tracer {

MemoryCache::MemoryCache(const Memory& memory, size_t window_pages, size_t window_count)
    : memory_(&memory), window_size_(window_pages * kSmallestPage), windows_(window_count) {}

void MemoryCache::load(Window& window, uint64_t start) const {
  window.start = start;
  window.readable_pages = 0;
  window.bytes.resize(window_size_);
  // Each round reads up to a page that cannot be read, and steps over it.
  for (size_t at = 0; at < window_size_; at += kSmallestPage) {
    size_t pages = memory_->read_some(start + at, &window.bytes[at], window_size_ - at) / kSmallestPage;
    for (; pages > 0; --pages, at += kSmallestPage) window.readable_pages |= uint64_t{1} << at / kSmallestPage;
  }
}

bool MemoryCache::turn_to(uint64_t page) const {
  const uint64_t offset = page & (window_size_ - 1);
  Window& window = windows_[page / window_size_ & (windows_.size() - 1)];
  if (window.start != page - offset) load(window, page - offset);
  page_ = page;
  page_bytes_ = (window.readable_pages >> offset / kSmallestPage & 1) != 0 ? &window.bytes[offset] : nullptr;
  return page_bytes_ != nullptr;
}

size_t MemoryCache::read_some(uint64_t address, void* bytes, size_t size) const {
  size_t done = 0;
  while (done < size) {
    const uint64_t offset = (address + done) % kSmallestPage;
    if (!turn_to(address + done - offset)) break;
    const size_t count = std::min(size - done, kSmallestPage - offset);
    std::memcpy(static_cast<char*>(bytes) + done, page_bytes_ + offset, count);
    done += count;
  }
  return done;
}

}  // namespace mprofiler::tracer
