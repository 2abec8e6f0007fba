#include "logformat/log/event_decoder.h"

#include <cstring>

#include "logformat/log/record_codec.h"

namespace mprofiler::logformat {
namespace {

[[noreturn, gnu::noinline]] void reject_events(const char* fault) { throw FormatError(fault); }

void check_extent(uint64_t address, uint64_t size) {
  if (address >= limits::kAddressEnd || size > limits::kAddressEnd - address) {
    reject_events("a block lies outside the address space");
  }
}

void check_allocation(const Event& event) {
  check_extent(event.address, event.usable);
  if (event.size > event.usable || event.alignment_log2 >= 64) reject_events("a block has an impossible size");
}

}  // namespace

EventDecoder::EventDecoder(std::string raw, uint32_t count, const EventBounds& bounds)
    : raw_(std::move(raw)), bounds_(bounds), remaining_(count) {
  std::array<uint32_t, columns::kCount> sizes{};
  if (raw_.size() < sizeof sizes || count > limits::kChunkItems) reject_events("an event chunk has no valid header");
  if (bounds.threads == 0) reject_events("events come before any thread");
  std::memcpy(sizes.data(), raw_.data(), sizeof sizes);
  size_t offset = sizeof sizes;
  for (unsigned column = 0; column < columns::kCount; ++column) {
    if (sizes[column] > raw_.size() - offset) reject_events("a column is larger than its chunk");
    const auto* start = reinterpret_cast<const uint8_t*>(raw_.data()) + offset;
    cursors_[column] = {start, start + sizes[column]};
    offset += sizes[column];
  }
  addresses_.reserve(count);
}

[[gnu::always_inline]] inline uint8_t EventDecoder::byte(unsigned column) {
  Cursor& cursor = cursors_[column];
  if (cursor.next == cursor.end) reject_events("a column ends early");
  return *cursor.next++;
}

[[gnu::always_inline]] inline uint64_t EventDecoder::number(columns::Column column) {
  uint64_t part = byte(column);
  uint64_t value = part & 0x7f;
  for (unsigned shift = 7; part >= 0x80; shift += 7) {
    if (shift >= 64) reject_events("a number is too long");
    part = byte(column + 1);
    value |= (part & 0x7f) << shift;
  }
  return value;
}

inline StackId EventDecoder::stack(columns::Column column) {
  const uint64_t id = number(column);
  if (id > bounds_.stacks) reject_events("an event names an unknown stack");
  return static_cast<StackId>(id);
}

[[gnu::always_inline]] inline void EventDecoder::read_address(unsigned mode, Event& event, columns::Context& context) {
  using namespace columns;
  if (mode <= kFollowing) {
    uint64_t earlier = addresses_.size() - 1;
    if (mode == kRecent) earlier -= byte(kNear) + 1;
    if (mode == kFollowing) earlier = context.reference += unzigzag(number(kFar));
    if (earlier >= addresses_.size()) reject_events("an address refers to no earlier event");
    event.address = addresses_[earlier];
  } else {
    if (mode > kUnaligned) reject_events("an address has an unknown encoding");
    event.address = mode == kAdjacent ? context.adjacent
                                      : context.new_address + unzigzag(number(kDelta)) * (mode == kAligned ? 16 : 1);
    context.new_address = event.address;
    context.adjacent = address_behind(event);
  }
  addresses_.push_back(event.address);
}

void EventDecoder::read_spelled_out(Event& event) {
  using columns::kOther;
  event.kind = static_cast<EventKind>(number(kOther));
  event.call = static_cast<Call>(number(kOther));
  event.placement = static_cast<Placement>(number(kOther) & 3);
  event.alignment_log2 = number(kOther);
  event.stack = stack(kOther);
  event.address = number(kOther);
  event.size = number(kOther);
  event.usable = number(kOther);

  const auto check_index = [](uint64_t index, uint64_t count) {
    if (index >= count) reject_events("an event names an unknown record");
  };
  switch (event.kind) {
    case EventKind::allocate:
    case EventKind::extra_allocate:
    case EventKind::object_allocate:
    case EventKind::extra_object_allocate:
      return check_allocation(event);
    case EventKind::brk:
      return check_extent(std::max(event.address, event.size), 0);
    case EventKind::map:
    case EventKind::unmap:
      return check_extent(event.address, event.size);
    case EventKind::pool_allocate:
    case EventKind::pool_release:
      check_extent(event.address, event.size);
      return check_index(event.usable, bounds_.labels);
    case EventKind::residency:
      return check_index(event.size, bounds_.residencies);
    case EventKind::mark:
      return check_index(event.size, bounds_.marks);
    default:
      return;
  }
}

[[gnu::always_inline]] inline void EventDecoder::read_event(Event& event) {
  using namespace columns;
  uint8_t tag = byte(kTag);
  for (; tag >= kTimeStep && tag <= kHeapSwitch; tag = byte(kTag)) {
    if (tag == kHeapSwitch) {
      is_in_objects_ = !is_in_objects_;
      continue;
    }
    const uint64_t value = number(kOther);
    if (tag == kTimeStep) {
      if (value > INT64_MAX - time_) reject_events("a time is out of range");
      time_ += value;
    } else {
      if (value >= bounds_.threads) reject_events("an event names an unknown thread");
      thread_ = static_cast<ThreadId>(value);
    }
  }

  event = {.time = time_, .thread = thread_};
  const uint8_t code = tag % (1 << kModeShift);
  Contexts& contexts = contexts_[is_in_objects_ ? 1 : 0];
  if (code < kFirstRelease) {
    event.kind = is_in_objects_ ? EventKind::object_allocate : EventKind::allocate;
    event.call = static_cast<Call>(code);
    event.stack = stack(kStack);
    event.size = number(kSize);
    const uint64_t shape = number(kShape);
    event.placement = static_cast<Placement>(shape & 3);
    if ((shape & 4) != 0) event.alignment_log2 = number(kOther);
    event.usable = least_usable(event.size, event.placement) + (shape >> 3);
    read_address(tag >> kModeShift, event, contexts.of(thread_, false));
    check_allocation(event);
  } else if (code < kSpelledOut) {
    event.kind = is_in_objects_ ? EventKind::object_release : EventKind::release;
    event.call = static_cast<Call>(code - kFirstRelease);
    read_address(tag >> kModeShift, event, contexts.of(thread_, true));
  } else if (tag == kSpelledOut) {
    read_spelled_out(event);
  } else {
    reject_events("an event has an unknown encoding");
  }
}

size_t EventDecoder::read(std::span<Event> events) {
  const size_t count = std::min<size_t>(events.size(), remaining_);
  for (Event& event : events.first(count)) read_event(event);
  remaining_ -= count;
  return count;
}

}  // namespace mprofiler::logformat
