#pragma once

#include <memory>
#include <string>
#include <vector>

#include "logformat/log/event_columns.h"
#include "logformat/support/huge_page_allocator.h"

namespace mprofiler::logformat {

// Builds one chunk of events at a time. A chunk depends on no other.
class EventEncoder {
 public:
  static constexpr uint32_t kCapacity = 1 << 19;

  EventEncoder();

  // An event that is earlier than its predecessor gets that one's time.
  void add(const Event& event);

  // No later event will be given an earlier time.
  void skip_to(uint64_t time) { time_ = std::max(time_, time); }

  uint32_t count() const { return count_; }
  bool full() const { return count_ == kCapacity; }
  uint64_t time() const { return time_; }

  // The chunk's bytes, as the column sizes and then each column. Starts the next chunk.
  std::vector<std::string> take();

 private:
  void encode(const Event& event);
  void put(columns::Column column, uint64_t value);
  columns::Mode put_address(const Event& event, columns::Context& context);
  void spell_out(const Event& event);
  uint8_t* column_start(unsigned column) const;

  // Events wait here while their slot of last_use_ is fetched from memory.
  static constexpr uint32_t kLookahead = 32;
  std::array<Event, kLookahead> waiting_;
  uint32_t count_ = 0;
  uint64_t time_ = 0;

  std::unique_ptr<uint8_t[]> storage_;
  std::array<uint8_t*, columns::kCount> ends_{};
  // By address: which of the chunk's allocate and release events had it last. It forgets on a collision.
  std::vector<uint64_t, HugePageAllocator<uint64_t>> last_use_;
  std::array<columns::Contexts, 2> contexts_;  // of blocks, and of objects
  bool is_in_objects_ = false;
  uint32_t address_count_ = 0;
  uint64_t written_time_ = 0;
  ThreadId thread_{};
};

}  // namespace mprofiler::logformat
