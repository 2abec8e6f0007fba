#include "logformat/log/event_encoder.h"

#include <cstdlib>
#include <utility>

namespace mprofiler::logformat {
namespace {

// A slot is: address / 8 << kPositionBits | position.
constexpr uint32_t kLastUseSlots = 1 << 19;
constexpr unsigned kPositionBits = 19;
static_assert(EventEncoder::kCapacity == 1 << kPositionBits);
// A reference farther than this from the last one costs as much as the address itself.
constexpr int64_t kFarReach = 1 << 13;
// The most that one event adds to each column.
constexpr std::array<size_t, columns::kCount> kWorstEventBytes = {3, 1, 4, 1, 9, 1, 9, 1, 1, 9, 1, 9, 10, 48};

// Pages that stay untouched cost nothing. The odd bytes spread the columns over cache sets.
constexpr size_t column_offset(unsigned column) {
  size_t offset = 0;
  for (unsigned before = 0; before < column; ++before)
    offset += kWorstEventBytes[before] * EventEncoder::kCapacity + 320;
  return offset;
}

// Neighbouring blocks get neighbouring slots, so the table is as cache-friendly as the heap itself.
uint32_t last_use_slot(uint64_t address) { return ((address >> 4) + (address >> 24) * 0x9E377) % kLastUseSlots; }

}  // namespace

EventEncoder::EventEncoder() : storage_(new uint8_t[column_offset(columns::kCount)]) {
  for (unsigned column = 0; column < columns::kCount; ++column) ends_[column] = column_start(column);
}

uint8_t* EventEncoder::column_start(unsigned column) const { return storage_.get() + column_offset(column); }

inline void EventEncoder::put(columns::Column column, uint64_t value) {
  *ends_[column]++ = value < 0x80 ? value : value | 0x80;
  if (value < 0x80) return;
  uint8_t* rest = ends_[column + 1];
  for (value >>= 7; value >= 0x80; value >>= 7) *rest++ = value | 0x80;
  *rest++ = value;
  ends_[column + 1] = rest;
}

inline columns::Mode EventEncoder::put_address(const Event& event, columns::Context& context) {
  using namespace columns;
  const uint64_t address = event.address;
  const uint32_t position = address_count_++;
  uint64_t& slot = last_use_[last_use_slot(address)];
  const uint64_t last_use = std::exchange(slot, address >> 3 << kPositionBits | position);
  const uint32_t earlier = last_use % kCapacity;
  // An address that a slot cannot hold in full must not pass for another.
  const bool fits_slot = address != 0 && (address & ~((1ULL << 48) - 8)) == 0;
  if (!fits_slot) slot = 0;

  if (fits_slot && last_use >> kPositionBits == address >> 3) {
    const uint32_t distance = position - earlier;
    if (distance == 1) return kPrevious;
    if (distance <= kRecentEvents) {
      *ends_[kNear]++ = distance - 2;
      return kRecent;
    }
    const int64_t step = int64_t{earlier} - context.reference;
    const bool is_close_by = address - context.new_address + 1024 < 2048 || address == context.adjacent;
    if (!is_close_by && (std::abs(step) < kFarReach || position % 16 == 0)) {
      put(kFar, zigzag(step));
      context.reference = earlier;
      return kFollowing;
    }
  }

  const auto delta = static_cast<int64_t>(address - context.new_address);
  const Mode mode = address == context.adjacent ? kAdjacent : delta % 16 == 0 ? kAligned : kUnaligned;
  if (mode != kAdjacent) put(kDelta, zigzag(mode == kAligned ? delta / 16 : delta));
  context.new_address = address;
  context.adjacent = address_behind(event);
  return mode;
}

void EventEncoder::add(const Event& event) {
  if (count_ == 0) last_use_.assign(kLastUseSlots, 0);
  Event& place = waiting_[count_ % kLookahead];
  if (count_++ >= kLookahead) encode(place);
  place = event;
  place.time = time_ = std::max(time_, event.time);
  __builtin_prefetch(&last_use_[last_use_slot(event.address)], 1);
}

void EventEncoder::encode(const Event& event) {
  using namespace columns;
  if (event.time != written_time_) [[unlikely]] {
    *ends_[kTag]++ = kTimeStep;
    put(kOther, event.time - written_time_);
    written_time_ = event.time;
  }
  if (event.thread != thread_) {
    *ends_[kTag]++ = kThreadSwitch;
    put(kOther, index_of(thread_ = event.thread));
  }

  const bool is_object = event.kind == EventKind::object_allocate || event.kind == EventKind::object_release;
  if (is_object != is_in_objects_) [[unlikely]] {
    *ends_[kTag]++ = kHeapSwitch;
    is_in_objects_ = is_object;
  }
  const EventKind kind = is_object ? as_block_kind(event.kind) : event.kind;
  Contexts& contexts = contexts_[is_object ? 1 : 0];
  const auto call = static_cast<uint8_t>(event.call);
  if (kind == EventKind::release && event.stack == StackId::none && call < kCallCount) {
    const Mode mode = put_address(event, contexts.of(thread_, true));
    *ends_[kTag]++ = (kFirstRelease + call) | mode << kModeShift;
    return;
  }
  const uint64_t slack = event.usable - least_usable(event.size, event.placement);
  if (kind != EventKind::allocate || call >= kCallCount || slack >> 48 != 0) [[unlikely]] {
    spell_out(event);
    return;
  }
  const Mode mode = put_address(event, contexts.of(thread_, false));
  *ends_[kTag]++ = call | mode << kModeShift;
  put(kStack, index_of(event.stack));
  put(kSize, event.size);
  put(kShape, slack << 3 | (event.alignment_log2 != 0 ? 4 : 0) | static_cast<uint8_t>(event.placement));
  if (event.alignment_log2 != 0) put(kOther, event.alignment_log2);
}

void EventEncoder::spell_out(const Event& event) {
  *ends_[columns::kTag]++ = columns::kSpelledOut;
  for (const uint64_t value :
       {static_cast<uint64_t>(event.kind), static_cast<uint64_t>(event.call), static_cast<uint64_t>(event.placement),
        uint64_t{event.alignment_log2}, uint64_t{index_of(event.stack)}, event.address, event.size, event.usable}) {
    put(columns::kOther, value);
  }
}

std::vector<std::string> EventEncoder::take() {
  for (uint32_t index = count_ - std::min(count_, kLookahead); index < count_; ++index) {
    encode(waiting_[index % kLookahead]);
  }
  std::vector<std::string> parts(1);
  for (unsigned column = 0; column < columns::kCount; ++column) {
    const uint32_t size = ends_[column] - column_start(column);
    parts[0].append(reinterpret_cast<const char*>(&size), sizeof size);
    if (size > 0) parts.emplace_back(reinterpret_cast<const char*>(column_start(column)), size);
    ends_[column] = column_start(column);
  }
  contexts_ = {};
  is_in_objects_ = false;
  address_count_ = count_ = 0;
  written_time_ = 0;
  thread_ = {};
  return parts;
}

}  // namespace mprofiler::logformat
