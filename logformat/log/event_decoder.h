#pragma once

#include <span>
#include <string>
#include <vector>

#include "logformat/log/event_columns.h"

namespace mprofiler::logformat {

// How many records of each kind there are for events to name.
struct EventBounds {
  uint64_t threads = 0, stacks = 0, labels = 0, marks = 0, residencies = 0;
};

// Decodes one chunk. Any bytes are safe: it throws FormatError, or yields events whose indexes are within the bounds,
// whose time never decreases, and whose blocks end below limits::kAddressEnd.
class EventDecoder {
 public:
  EventDecoder(std::string raw, uint32_t count, const EventBounds& bounds);
  EventDecoder(const EventDecoder&) = delete;
  EventDecoder& operator=(const EventDecoder&) = delete;

  // Fills the start of `events` and returns how many; 0 at the end of the chunk.
  size_t read(std::span<Event> events);

 private:
  struct Cursor {
    const uint8_t* next = nullptr;
    const uint8_t* end = nullptr;
  };

  uint8_t byte(unsigned column);
  uint64_t number(columns::Column column);
  StackId stack(columns::Column column);
  void read_address(unsigned mode, Event& event, columns::Context& context);
  void read_spelled_out(Event& event);
  void read_event(Event& event);

  std::string raw_;
  EventBounds bounds_;
  std::array<Cursor, columns::kCount> cursors_;
  std::vector<uint64_t> addresses_;
  std::array<columns::Contexts, 2> contexts_;  // of blocks, and of objects
  bool is_in_objects_ = false;
  uint32_t remaining_;
  uint64_t time_ = 0;
  ThreadId thread_{};
};

}  // namespace mprofiler::logformat
