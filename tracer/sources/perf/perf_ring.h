// The reading side of one perf event's ring buffer. For one thread.
#pragma once

#include <linux/perf_event.h>
#include <sys/mman.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "logformat/support/file.h"

namespace mprofiler::tracer {

class PerfRing {
 public:
  // `bytes` is a power of two of at least a page. Empty, with errno set, if that much may not be locked.
  // The mapping keeps the event going after its descriptor is closed.
  static std::optional<PerfRing> map(const Descriptor& event, size_t bytes);

  // The oldest record with its header, or nothing. It stays valid, and the oldest, until pop().
  std::string_view front();
  void pop();

 private:
  struct Unmap {
    size_t bytes;
    void operator()(perf_event_mmap_page* page) const { munmap(page, bytes); }
  };

  PerfRing(perf_event_mmap_page* page, size_t mapped_bytes) : page_(page, Unmap{mapped_bytes}) {}

  std::unique_ptr<perf_event_mmap_page, Unmap> page_;
  size_t front_size_ = 0;
  std::string joined_;  // a record that wraps round the end
};

}  // namespace mprofiler::tracer
