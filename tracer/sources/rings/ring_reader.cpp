#include "tracer/sources/rings/ring_reader.h"

#include <bit>

#include "logformat/log/runtime_records.h"
#include "logformat/log/stall_record.h"
#include "tracer/python/objects/obstacles.h"
#include "tracer/sources/rings/futex.h"

namespace mprofiler::tracer {
namespace {

using logformat::Call;
using logformat::Event;
using logformat::EventKind;
using ring::Type;

// Sums of two such values stay below the log's limit.
constexpr unsigned kAddressBits = 56;

void expect_in_ring(bool condition) {
  if (!condition) [[unlikely]] {
    throw RingDamaged();
  }
}

}  // namespace

void RingContext::note_stall(uint64_t start, uint64_t end) const {
  // A fifth of the shortest pause. Nearly all waits are far shorter.
  constexpr uint64_t kShortestStall = 20'000'000;
  if (end < start + kShortestStall) return;
  image.sink().recording().log().add(logformat::Stall{.process = image.id(), .start = start, .end = end});
}

RingReader::RingReader(boost::interprocess::mapped_region memory, RingContext& context)
    : memory_(std::move(memory)),
      context_(context),
      header_(*static_cast<ring::RingHeader*>(memory_.get_address())),
      words_(reinterpret_cast<const uint64_t*>(&header_ + 1)),
      mask_((memory_.get_size() - sizeof header_) / sizeof(uint64_t) - 1) {}

std::optional<uint64_t> RingReader::newest_unread_order() const {
  const uint32_t head = header_.head.load(std::memory_order_acquire);
  const uint64_t order = header_.order.load(std::memory_order_acquire);
  return head != position_ && order != read_order_ ? std::optional(order) : std::nullopt;
}

uint32_t RingReader::refresh() {
  // Pairs with the writer's release store: the words before the head are complete.
  end_ = header_.head.load(std::memory_order_acquire);
  expect_in_ring(available() <= mask_ + 1);
  return available();
}

void RingReader::release_space() {
  if (released_ == position_) return;
  const uint64_t now = context_.image.sink().recording().now();
  header_.tail.store(released_ = position_);
  if (header_.writer_waits.load() != 0) {
    header_.writer_waits = 0;
    wake_waiters(header_.tail);
    wakes_.push_back(now);
  }
}

// A writer that was woken between two readings of its clock has waited since about the first.
void RingReader::advance_time(uint64_t time) {
  uint64_t last_wake = 0;
  for (; !wakes_.empty() && wakes_.front() <= time; wakes_.pop_front()) last_wake = wakes_.front();
  context_.note_stall(time_, last_wake);
  time_ = time;
}

void RingReader::discard() {
  const uint32_t head = header_.head.load();
  if (head == released_ && !request_) return;
  position_ = end_ = head;
  request_.reset();
  release_space();
  answer_request();
}

void RingReader::answer_request() {
  ++header_.served;
  wake_waiters(header_.served);
}

std::string RingReader::bytes(uint32_t offset, uint32_t length) const {
  std::string bytes;
  for (; offset < length; ++offset) {
    const uint64_t letters = word(offset);
    bytes.append(reinterpret_cast<const char*>(&letters), sizeof letters);
  }
  return bytes;
}

std::string RingReader::text(uint32_t offset, uint32_t length) const {
  const std::string all = bytes(offset, length);
  return all.substr(0, all.find('\0'));
}

inline logformat::StackId RingReader::stack_in(uint64_t slot) const {
  expect_in_ring(slot < stacks_.size());
  return stacks_[slot];
}

void RingReader::read_frames(uint32_t length) {
  const uint64_t kept = word(1);
  expect_in_ring(kept <= path_.depth() && kept + length - 2 <= ring::kMaxFrames + 1);
  ProcessImage& image = context_.image;
  path_.replace_inner(kept, length - 2, [&](size_t index) {
    const uint64_t frame = word(2 + index);
    if (!ring::is_python_frame(frame) || ring::code_number_of(frame) >= python_codes_.size()) {
      return image.frame_of(frame);
    }
    PythonCodes::Code& code = *python_codes_[ring::code_number_of(frame)];
    return image.sink().recording().python_codes().frame_at(code, ring::instruction_of(frame));
  });
}

void RingReader::read_python_code() {
  const std::string bytes = std::exchange(code_bytes_, {});
  const uint64_t number = word(1), name_bytes = word(4), file_bytes = word(6);
  expect_in_ring(number <= python_codes_.size() && number < ring::kMaxPythonCodes && name_bytes <= bytes.size() &&
                 file_bytes <= bytes.size() - name_bytes);
  if (number == python_codes_.size()) python_codes_.emplace_back();
  python_codes_[number] = &context_.image.sink().recording().python_codes().add(
      {.minor = static_cast<uint32_t>(word(2)),
       .first_line = static_cast<uint32_t>(word(3)),
       .name = utf8_of_python_text(bytes.substr(0, name_bytes), word(5)),
       .file = utf8_of_python_text(bytes.substr(name_bytes, file_bytes), word(7)),
       .line_table = bytes.substr(name_bytes + file_bytes)});
}

void RingReader::read_unordered(uint64_t first) {
  const uint32_t length = ring::details_of(first);
  const auto expect_words = [&](uint32_t least) {
    expect_in_ring(length >= least && length <= ring::kMaxRecordWords && length <= available());
  };
  ProcessImage& image = context_.image;
  Recording& recording = image.sink().recording();
  const Type type = ring::type_of(first);
  expect_words(1);
  switch (type) {
    case Type::time:
      expect_words(2);
      advance_time(std::min(recording.time_of(word(1)), context_.now));
      break;
    case Type::call_failed:
      if (has_assumed_success_) recording.add_notice({"a realloc failed after it had been recorded as done", 1});
      break;
    case Type::call_succeeded:
      break;
    case Type::thread:
      expect_words(3);
      if (thread_) image.forget_thread(*thread_);
      thread_ = image.add_thread(word(1), word(2));
      break;
    case Type::thread_name:
      if (thread_) image.name_thread(*thread_, text(1, length));
      break;
    case Type::frames:
      expect_words(2);
      read_frames(length);
      break;
    case Type::stack: {
      expect_words(2);
      const uint64_t slot = word(1);
      expect_in_ring(slot != 0 && slot <= ring::kMaxStackSlots);
      if (slot >= stacks_.size()) stacks_.resize(slot + 1);
      stacks_[slot] = recording.stacks().id_of(path_);
      break;
    }
    case Type::pool:
      pool_ = image.sink().label(text(1, length));
      break;
    case Type::counter:
      expect_words(3);
      recording.log().add(logformat::SeriesPoint{image.sink().counter_series(image.pid(), text(3, length)),
                                                 std::min(recording.time_of(word(1)), context_.now),
                                                 std::bit_cast<double>(word(2))});
      break;
    case Type::module:
      expect_words(5);
      expect_in_ring(modules_.size() < 1 << 16);
      modules_.push_back({text(5, length), word(1), word(2), word(3), word(4)});
      break;
    case Type::python_bytes: {
      expect_words(2);
      const uint64_t count = word(1);
      expect_in_ring(count <= (length - 2) * sizeof(uint64_t) &&
                     code_bytes_.size() < 2 * python::CodeParts::kLongestTable);
      code_bytes_ += bytes(2, length).substr(0, count);
      break;
    }
    case Type::python_code:
      expect_words(8);
      read_python_code();
      break;
    case Type::python_obstacle:
      expect_words(2);
      recording.add_notice({describe(static_cast<python::Obstacle>(word(1)), image.record().executable)});
      break;
    case Type::order:
      expect_words(ring::kOrderWords);
      order_ = word(1);
      break;
    case Type::sync:
    case Type::mark:
    case Type::exit:
      request_ = {.type = type,
                  .text = text(1, length),
                  .modules = std::exchange(modules_, {}),
                  .thread = thread_,
                  .since = std::max(time_, context_.previous_round)};
      break;
    default:
      throw RingDamaged();
  }
  has_assumed_success_ = false;
  position_ += length;
}

std::optional<uint64_t> RingReader::next_order() {
  while (available() != 0) {
    const uint64_t first = word(0);
    if (ring::is_ordered(ring::type_of(first))) return order_ + ring::order_step_of(first);
    read_unordered(first);
  }
  return std::nullopt;
}

// For the release at the start of a realloc or mremap, which is `length` words long.
bool RingReader::is_decided(uint32_t length, bool assumes_success, bool& has_failed) {
  const bool has_next = available() > length;
  has_failed = has_next && ring::type_of(word(length)) == Type::call_failed;
  has_assumed_success_ = !has_next && assumes_success;
  return has_next || assumes_success;
}

[[gnu::always_inline]] inline void RingReader::add(const Event& event, uint64_t order) {
  if (context_.runs) [[unlikely]] {
    context_.image.sink().count(event);
    context_.runs->add(order, event);
  } else if (context_.live) {
    add_tracked(event);
  } else {
    context_.image.sink().add(event);
  }
}

void RingReader::add_tracked(const Event& event) {
  if (context_.is_sampled) return add_sampled(event);
  if (event.kind == EventKind::allocate) context_.live->add(event.address, event.size);
  if (event.kind == EventKind::release) context_.live->remove(event.address);
  context_.image.sink().add(event);
}

// The shim's filter also lets some releases through whose blocks were never recorded, and does not know which blocks
// are extra samples.
void RingReader::add_sampled(Event event) {
  if (event.kind == EventKind::allocate) context_.live->add(event.address, event.size);
  if (event.kind == EventKind::extra_allocate) context_.extra_blocks.insert(event.address);
  if (event.kind == EventKind::failed_realloc && !context_.live->has(event.address)) return;
  if (event.kind == EventKind::release) {
    if (!context_.live->remove(event.address)) {
      // A block of malloc's that realloc has made small can be sampled as an object.
      if (context_.sampled_objects.contains(event.address)) {
        event.kind = EventKind::object_release;
        return add_object_event(event);
      }
      if (context_.extra_blocks.erase(event.address) == 0) return;
      event.kind = EventKind::extra_release;
    }
    context_.header.sample_filter.remove(event.address);
  }
  context_.image.sink().add(event);
}

void RingReader::add_object_event(Event event) {
  ProcessImage& image = context_.image;
  if (!context_.types) [[unlikely]] {
    context_.types.emplace(image.pid(), image.sink().recording());
    image.sink().recording().log().add(logformat::ObjectsRecorded{image.id()});
  }
  if (event.kind != EventKind::object_release) {
    if (context_.is_sampled) context_.sampled_objects[event.address] = event.kind == EventKind::extra_object_allocate;
    context_.types->on_allocate(event);
    return image.sink().add(event);
  }
  if (context_.is_sampled) {
    const auto sampled = context_.sampled_objects.extract(event.address);
    if (sampled.empty()) return;
    if (sampled.mapped()) event.kind = EventKind::extra_object_release;
    context_.header.sample_filter.remove(event.address);
  }
  context_.types->on_release(event.address);
  image.sink().add(event);
}

bool RingReader::read_rare_event(uint64_t first, uint64_t order, bool assumes_success) {
  expect_in_ring(available() >= ring::kEventWords);
  const uint32_t details = ring::details_of(first);
  Event event{.time = time_,
              .address = word(1),
              .size = word(2),
              .usable = word(3),
              .stack = stack_in(word(4)),
              .thread = *thread_,
              .kind = static_cast<EventKind>(ring::rest_of(details) & 0xff),
              .call = ring::call_of(details),
              .placement = ring::placement_of(details),
              .alignment_log2 = static_cast<uint8_t>(ring::rest_of(details) >> 8 & 63)};
  expect_in_ring((event.kind <= EventKind::shm_attach && event.kind != EventKind::extra_release) ||
                 event.kind == EventKind::extra_object_allocate);
  if (event.kind == EventKind::pool_allocate || event.kind == EventKind::pool_release) {
    expect_in_ring(pool_ != UINT32_MAX);
    event.usable = pool_;
    // The program may pass any handle as a block.
    event.address %= 1ULL << kAddressBits;
    event.size %= 1ULL << kAddressBits;
  }
  const bool is_block = event.kind == EventKind::allocate || as_block_kind(event.kind) == EventKind::extra_allocate;
  if (event.kind < EventKind::trim || is_block)
    expect_in_ring((event.address | event.size | event.usable) >> kAddressBits == 0);
  if (is_block) {
    expect_in_ring(event.usable >= event.size);
    ++context_.allocations;
  }
  if (event.kind == EventKind::release)
    event = {time_, event.address, 0, 0, event.stack, *thread_, event.kind, event.call};
  if (event.kind == EventKind::unmap && event.call == Call::mremap) {
    bool has_failed = false;
    if (!is_decided(ring::kEventWords, assumes_success, has_failed)) return false;
    if (has_failed) event.size = 0;
  }
  position_ += ring::kEventWords;
  context_.image.memory_guard().note(event);

  if (event.kind == EventKind::brk && context_.runs) {
    context_.breaks.emplace_back(order, event);
  } else if (event.kind == EventKind::brk) {
    context_.image.add_break(event);
  } else if (is_of_object(event.kind)) {
    add_object_event(event);
  } else {
    add(event, order);
  }
  if (event.kind == EventKind::thread_end) context_.image.forget_thread(event.thread);
  return true;
}

RingReader::Stop RingReader::read_events(uint64_t last_order, bool assumes_success) {
  constexpr uint32_t kWordsBetweenReleases = 16384;
  MemoryGuard& guard = context_.image.memory_guard();
  while (available() != 0) {
    const uint64_t first = word(0);
    const Type type = ring::type_of(first);
    if (!ring::is_ordered(type)) [[unlikely]] {
      constexpr uint32_t kWordsPerLine = 8, kLookahead = 128;
      for (uint32_t at = 0; at < std::min(ring::details_of(first), kLookahead); at += kWordsPerLine) {
        __builtin_prefetch(&words_[(position_ + kLookahead + at) & mask_]);
      }
      read_unordered(first);
      if (position_ - released_ > kWordsBetweenReleases) release_space();
      continue;
    }
    const uint64_t order = order_ + ring::order_step_of(first);
    if (order > last_order) break;
    expect_in_ring(thread_.has_value());
    __builtin_prefetch(&words_[(position_ + 128) & mask_]);

    const uint32_t details = ring::details_of(first);
    Event event{.time = time_, .address = word(1), .thread = *thread_, .call = ring::call_of(details)};
    if (type == Type::allocate || type == Type::object_allocate) {
      expect_in_ring(available() >= ring::kAllocateWords && event.address >> kAddressBits == 0);
      const uint64_t size_and_slot = word(2);
      event.size = size_and_slot >> 32;
      event.usable = event.size + ring::rest_of(details);
      event.stack = stack_in(static_cast<uint32_t>(size_and_slot));
      event.placement = ring::placement_of(details);
      position_ += ring::kAllocateWords;
      if (type == Type::object_allocate) {
        event.kind = EventKind::object_allocate;
      } else {
        guard.note_block(event.address, event.usable);
        ++context_.allocations;
      }
    } else if (type == Type::release) {
      expect_in_ring(available() >= ring::kReleaseWords);
      bool has_failed = false;
      if (event.call == Call::realloc && !is_decided(ring::kReleaseWords, assumes_success, has_failed)) {
        return Stop::undecided_call;
      }
      event.kind = has_failed ? EventKind::failed_realloc : EventKind::release;
      position_ += ring::kReleaseWords;
    } else if (type == Type::object_release) {
      expect_in_ring(available() >= ring::kReleaseWords);
      event.kind = EventKind::object_release;
      position_ += ring::kReleaseWords;
    } else if (!read_rare_event(first, order, assumes_success)) {
      return Stop::undecided_call;
    }
    if (type <= Type::release) {
      add(event, order);
    } else if (type != Type::event) {
      add_object_event(event);
    }
    read_order_ = order_ = order;
    ++context_.events;
  }
  return Stop::done;
}

}  // namespace mprofiler::tracer
