// One thread's end of its ring. A committed record belongs to the tracer, whatever happens to the process next.
#pragma once

#include <initializer_list>

#include "logformat/ring/ring_records.h"
#include "preload/core/event_order.h"

namespace mprofiler::preload {

// Starts as zeroed memory.
class RingWriter {
 public:
  // Takes a ring of `process`, and gives up any earlier one.
  bool open(ring::ProcessHeader& process, ring::SessionPage& session);
  // For each thread that takes the ring over.
  void start_thread(uint32_t slot) { order_.start(slot); }
  AddressRange mapping() const {
    if (header_ == nullptr) return {};
    return {address_of(header_), sizeof(ring::RingHeader) + (mask_ + 1) * sizeof(uint64_t)};
  }

  // Waits while the ring is full. False, and the record must be dropped, once the tracer is gone or done.
  bool reserve(uint32_t words) { return static_cast<int32_t>(limit_ - position_ - words) >= 0 || make_room(words); }

  // The event takes its place among the process's now.
  template <class... Words>
  [[gnu::always_inline]] void write_ordered(ring::Type type, uint32_t details, Words... words) {
    if (!reserve(ring::kOrderWords + 1 + sizeof...(words))) return;
    const uint32_t order_step = order_.step() ? 1 : stamp_order();
    uint64_t* const ring = words_;
    const uint32_t mask = mask_;
    uint32_t position = position_;
    ring[position++ & mask] = ring::first_word(type, details, order_step);
    ((ring[position++ & mask] = words), ...);
    prefetch_beyond(position);
    position_ = position;
    header_->order.store(order_.value(), std::memory_order_release);
    commit();
  }

  // An unordered record of `words`, followed by `text` unless that is null.
  bool write(ring::Type type, std::initializer_list<uint64_t> words, const char* text = nullptr);

  // An unordered record of `count` words, which are word(0), word(1) and so on.
  template <class Word>
  bool write_words(ring::Type type, uint32_t count, const Word& word) {
    if (!reserve(1 + count)) return false;
    uint64_t* const ring = words_;
    const uint32_t mask = mask_, start = position_;
    ring[start & mask] = ring::first_word(type, 1 + count);
    for (uint32_t index = 0; index < count; ++index) {
      if (index % kWordsPerLine == 0) prefetch_beyond(start + index);
      ring[(start + 1 + index) & mask] = word(index);
    }
    position_ = start + 1 + count;
    commit();
    return true;
  }

  // Returns once the tracer has taken in all earlier events of the process and done what `type` asks for.
  void request(ring::Type type, const char* text = nullptr);

 private:
  static constexpr uint32_t kWordsPerLine = 8;

  // The tracer read these lines last, so fetching them for writing takes long.
  void prefetch_beyond(uint32_t position) const {
    __builtin_prefetch(&words_[(position + 8 * kWordsPerLine) & mask_], 1);
  }
  // Pairs with the tracer's acquire load of the head.
  void commit() { header_->head.store(position_, std::memory_order_release); }
  bool make_room(uint32_t words);
  uint32_t stamp_order();
  bool is_being_read() const { return is_tracer_listening(*session_) && process_->abandoned == 0; }

  uint64_t* words_;
  ring::RingHeader* header_;
  uint32_t mask_;
  uint32_t position_;
  uint32_t limit_;  // up to here there is room, and no need to wake the tracer
  EventOrder order_;
  ring::SessionPage* session_;
  ring::ProcessHeader* process_;
};

}  // namespace mprofiler::preload
