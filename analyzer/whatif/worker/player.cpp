#include "analyzer/whatif/worker/player.h"

#include <malloc.h>

#include <bit>
#include <cstdlib>
#include <cstring>

#include "analyzer/whatif/worker/allocator.h"

namespace mprofiler::analyzer::whatif {

Player::Player(const uint8_t* script, Exchange& exchange)
    : next_(script),
      exchange_(exchange),
      job_(exchange.job),
      next_reading_(reinterpret_cast<Reading*>(&exchange + 1)),
      slots_(static_cast<Slot*>(map_uncounted((job_.slots + 1) * sizeof(Slot)))),
      pools_(static_cast<Pool*>(map_uncounted(kMostPools * sizeof(Pool)))),
      threads_(
          exchange, [](void* player) { static_cast<Player*>(player)->play(); }, this),
      timer_(job_.calls),
      next_trim_(job_.trim_period) {
  if (slots_ == nullptr || pools_ == nullptr) end_replay(exchange_, Ending::no_tables);
}

inline uint64_t Player::operand() {
  uint64_t value = 0;
  for (unsigned shift = 0;; shift += 7) {
    const uint8_t byte = *next_++;
    value |= static_cast<uint64_t>(byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
}

void Player::play() {
  for (;;) {
    const uint8_t code = *next_++;
    switch (const auto op = static_cast<Op>(code & ~kWritten)) {
      case Op::malloc:
      case Op::calloc:
      case Op::memalign:
      case Op::realloc:
        allocate(op, (code & kWritten) != 0);
        break;
      case Op::free: {
        const Slot& slot = slots_[operand()];
        watch_peak();
        timer_.time(slot.size, [&] { release(slot); });
        break;
      }
      case Op::touch: {
        const Slot& slot = slots_[operand()];
        const uint64_t offset = operand();
        touch(slot, offset, operand());
        break;
      }
      case Op::switch_thread:
        if (!threads_.pass_turn(operand())) return;
        break;
      case Op::end_thread:
        watch_peak();
        threads_.end(operand());
        break;
      case Op::skip:
        operand();
        break;
      case Op::trim:
        trim(operand());
        break;
      case Op::mallopt: {
        const auto parameter = static_cast<int>(operand());
        mallopt(parameter, static_cast<int>(operand()));
        break;
      }
      case Op::time:
        advance_to(operand());
        break;
      case Op::point:
        take_reading(gauge_.quick());
        break;
      case Op::moment:
        take_moment();
        break;
      case Op::stop:
        finish();
    }
  }
}

inline void Player::allocate(Op op, bool is_written) {
  Slot& slot = slots_[operand()];
  uint64_t size = operand();
  const uint64_t pools = operand() & job_.pools;
  const uint64_t alignment = op == Op::memalign ? uint64_t{1} << operand() : 1;
  const Slot old = op == Op::realloc ? slot : Slot{};
  if (op == Op::realloc) watch_peak();

  // A block that is in a pool stays there, whoever reallocates it.
  const uint64_t pool = old.pool != 0 ? old.pool : pools != 0 ? 1 + std::countr_zero(pools) : 0;
  if (pool != 0 && alignment <= kPage) size = (size + alignment - 1) & ~(alignment - 1);
  void* block = nullptr;
  timer_.time(size, [&] {
    block = pool == 0 ? allocate_from_heap(op, old, size, alignment) : allocate_from_pool(pools_[pool - 1], old, size);
  });
  if (block == nullptr && size != 0) {
    exchange_.failed_size = size;
    end_replay(exchange_, Ending::allocation_failed);
  }
  slot = {static_cast<char*>(block), size, pool};
  // The allocator itself writes when it clears or copies a block.
  if (op == Op::calloc || op == Op::realloc) touched_ += size;
  if (is_written && size > old.size) touch(slot, old.size, size - old.size);
}

inline void* Player::allocate_from_heap(Op op, const Slot& old, uint64_t size, uint64_t alignment) {
  if (op == Op::malloc) return malloc(size);
  if (op == Op::calloc) return allocator_calloc(size);
  if (op == Op::realloc) return realloc(old.block, size);
  void* block = nullptr;
  return posix_memalign(&block, std::max(alignment, sizeof(void*)), size) == 0 ? block : nullptr;
}

void* Player::allocate_from_pool(Pool& pool, const Slot& old, uint64_t size) {
  if (old.pool != 0) return pool.reallocate(old.block, old.size, size);
  void* block = pool.allocate(size);
  if (block == nullptr || old.block == nullptr) return block;
  memcpy(block, old.block, std::min<uint64_t>(old.size, size));
  release(old);
  return block;
}

inline void Player::release(const Slot& slot) {
  if (slot.pool == 0) return allocator_free(slot.block);
  pools_[slot.pool - 1].release(slot.block, slot.size);
}

// A run of recorded pages gives as many pages here, however the block is aligned now.
inline void Player::touch(const Slot& slot, uint64_t offset, uint64_t length) {
  volatile char* bytes = slot.block;
  const uint64_t end = offset + length;
  for (; offset < end; offset += kPage) bytes[offset] = 1;
  if (end == slot.size) bytes[end - 1] = 1;
  touched_ += length;
}

void Player::trim(uint64_t pad) {
  watch_peak();
  timer_.time(UINT64_MAX, [&] { malloc_trim(pad); });
}

void Player::advance_to(uint64_t time) {
  time_ = time;
  if (job_.keeps_pace) {
    // Catching up after a long stall would cut short the pauses in which an allocator's timers run.
    constexpr uint64_t kMostToCatchUp = 10'000'000;
    const uint64_t elapsed = read_clock() - started_;
    if (elapsed > time + slipped_ + kMostToCatchUp) slipped_ = elapsed - time - kMostToCatchUp;
    sleep_until(started_ + slipped_ + time);
  }
  if (job_.trim_period == 0 || time < next_trim_) return;
  trim(0);
  next_trim_ = (time / job_.trim_period + 1) * job_.trim_period;
}

// Called before whatever can return memory. RssAnon can hardly have grown by more than was written.
inline void Player::watch_peak() {
  constexpr uint64_t kResolution = 256 * 1024;
  if (touched_ < kResolution) return;
  touched_ = 0;
  peak_ = std::max(peak_, gauge_.quick());
}

void Player::take_reading(uint64_t rss_anon) {
  *next_reading_++ = {rss_anon, std::max(peak_, rss_anon)};
  peak_ = touched_ = 0;
}

void Player::take_moment() {
  if (job_.trims_at_moment) trim(0);
  const uint64_t elapsed = read_clock() - started_;
  if (job_.keeps_pace && elapsed > time_) exchange_.lag = elapsed - time_;
  const RssGauge::Exact exact = gauge_.exact();
  exchange_.lazily_freed = exact.lazily_freed;
  take_reading(exact.rss_anon);
  if (!job_.ends_at_moment) return;
  const uint64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
  return_free_pages();
  exchange_.purge_time = read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
  exchange_.purged = exact.rss_anon - std::min(exact.rss_anon, gauge_.exact().rss_anon);
  finish();
}

void Player::finish() {
  exchange_.allocator_time = timer_.total();
  end_replay(exchange_, Ending::finished);
}

}  // namespace mprofiler::analyzer::whatif
