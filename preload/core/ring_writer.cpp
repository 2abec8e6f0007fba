#include "preload/core/ring_writer.h"

#include <cerrno>

#include "preload/system/strings.h"

namespace mprofiler::preload {
namespace {

// How soon a waiting thread notices that the tracer has died.
constexpr long kTracerCheckMilliseconds = 50;

}  // namespace

bool RingWriter::open(ring::ProcessHeader& process, ring::SessionPage& session) {
  const uint32_t index = process.ring_count.load();
  if (index >= process.ring_limit) return false;
  const size_t offset = ring::ring_offset(index);
  const size_t bytes = sizeof(ring::RingHeader) + ring::ring_bytes(index);
  // With an old size of 0, mremap maps the same file once more, at any length. That saves keeping a descriptor.
  const long start = needed_call(SYS_mremap, &process, 0, offset + bytes, MREMAP_MAYMOVE);
  if (start < 0) return false;
  if (at_address<ring::ProcessHeader>(start).ring_limit != process.ring_limit) {
    // An emulator has given fresh memory in place of the file.
    note_failure(SYS_mremap, {0, 0, 0, MREMAP_MAYMOVE}, ENOSYS);
    unmap({static_cast<uintptr_t>(start), offset + bytes});
    return false;
  }
  unmap({static_cast<uintptr_t>(start), offset});

  unmap(mapping());
  header_ = &at_address<ring::RingHeader>(start + offset);
  words_ = reinterpret_cast<uint64_t*>(header_ + 1);
  mask_ = ring::ring_bytes(index) / sizeof(uint64_t) - 1;
  position_ = limit_ = 0;
  order_ = {};
  session_ = &session;
  process_ = &process;
  commit();
  process.ring_count.store(index + 1);
  return true;
}

bool RingWriter::make_room(uint32_t words) {
  const uint32_t capacity = mask_ + 1;
  while (is_being_read()) {
    // Pairs with the tracer's release store: it has finished reading the words before the tail.
    const uint32_t tail = header_->tail.load(std::memory_order_acquire);
    const uint32_t room = capacity - (position_ - tail);
    if (room < capacity / 2) wake_tracer(*session_);
    if (room >= words) {
      limit_ = position_ + (room < capacity / 8 ? room : capacity / 8);
      return true;
    }
    header_->writer_waits.store(1);
    futex_wait(header_->tail, tail, kTracerCheckMilliseconds);
  }
  // Sends every thread to its slow path, where it finds that recording is over.
  ++process_->epoch;
  return false;
}

// Returns the step for the event's record.
uint32_t RingWriter::stamp_order() {
  const uint64_t previous = order_.value();
  order_.stamp(process_->has_common_clock != 0);
  header_->shared_writes.store(order_.shared_writes(), std::memory_order_relaxed);
  const uint64_t step = order_.value() - previous;
  if (step <= UINT32_MAX) return step;
  write(ring::Type::order, {order_.value()});
  return 0;
}

bool RingWriter::write(ring::Type type, std::initializer_list<uint64_t> words, const char* text) {
  const size_t length = text == nullptr ? 0 : length_of(text, ring::kMaxTextBytes - 1);
  const size_t text_words = text == nullptr ? 0 : length / 8 + 1;
  return write_words(type, words.size() + text_words, [&](uint32_t index) {
    if (index < words.size()) return words.begin()[index];
    const size_t first = (index - words.size()) * 8;
    uint64_t word = 0;
    for (size_t at = first; at < length && at < first + 8; ++at) {
      word |= uint64_t{static_cast<uint8_t>(text[at])} << (at % 8 * 8);
    }
    return word;
  });
}

void RingWriter::request(ring::Type type, const char* text) {
  const uint32_t served = header_->served.load();
  if (!write(type, {}, text)) return;
  wake_tracer(*session_);
  while (header_->served.load() == served && is_being_read()) {
    futex_wait(header_->served, served, kTracerCheckMilliseconds);
  }
}

}  // namespace mprofiler::preload
