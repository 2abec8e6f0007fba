#pragma once

#include <cstring>
#include <vector>

#include "logformat/support/page_size.h"
#include "tracer/os/memory.h"

namespace mprofiler::tracer {

// Serves many small reads from a few large ones. It is for one reading, since it does not notice changes.
class MemoryCache final : public Memory {
 public:
  // For a walk through ascending addresses.
  static MemoryCache for_walking(const Memory& memory) { return {memory, 64, 2}; }
  // For following pointers.
  static MemoryCache for_pointers(const Memory& memory) { return {memory, 1, 4096}; }
  // Keeps `window_count` aligned windows. Both numbers are powers of two, and a window has at most 64 pages, which
  // here are always of the smallest size.
  MemoryCache(const Memory& memory, size_t window_pages, size_t window_count);

  size_t read_some(uint64_t address, void* bytes, size_t size) const override;

  // As Memory::read, with the usual case inlined.
  template <class T>
  std::optional<T> get(uint64_t address) const {
    if (page_bytes_ == nullptr || address - page_ > kSmallestPage - sizeof(T)) return read<T>(address);
    static_assert(sizeof(T) <= kSmallestPage);
    T value;
    std::memcpy(&value, page_bytes_ + (address - page_), sizeof value);
    return value;
  }

 private:
  struct Window {
    uint64_t start = UINT64_MAX;
    uint64_t readable_pages = 0;  // a bit for each
    std::vector<char> bytes;
  };

  void load(Window& window, uint64_t start) const;
  bool turn_to(uint64_t page) const;

  const Memory* memory_;
  size_t window_size_;
  mutable std::vector<Window> windows_;
  // The page that was used last.
  mutable uint64_t page_ = 0;
  mutable const char* page_bytes_ = nullptr;
};

}  // namespace mprofiler::tracer
