#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <numeric>
#include <random>

#include "logformat/log/event_decoder.h"
#include "logformat/log/event_encoder.h"
#include "logformat/log/record_codec.h"

namespace mprofiler::logformat {
namespace {

constexpr EventBounds kRoomyBounds{100, 100000, 10, 10, 10};

// Events that exercise every way to spell an address: fresh, adjacent, recent, far back, unaligned and very high.
std::vector<Event> random_events(uint64_t seed, size_t count) {
  std::mt19937_64 random(seed);
  std::vector<Event> events;
  Event event;
  for (size_t index = 0; index < count; ++index) {
    const Event previous = event;
    event = {.time = previous.time + (random() % 50 == 0 ? random() % 1000000 : 0),
             .thread = random() % 10 == 0 ? static_cast<ThreadId>(random() % 100) : previous.thread};
    const uint64_t back = 1 + random() % (random() % 2 == 0 ? 300 : 30000);
    const uint64_t choices[] = {columns::address_behind(previous), 0x7f0000000000 + random() % 100000 * 16,
                                random() >> (9 + random() % 55), back <= index ? events[index - back].address : 0,
                                previous.address ^ 1ULL << (48 + random() % 6)};
    event.address = choices[random() % 5] % (1ULL << 55);
    event.call = static_cast<Call>(random() % (kCallCount + 1));
    const uint64_t kind = random() % 20;
    if (kind < 9) {
      event.kind = kind < 7 ? EventKind::release : EventKind::object_release;
      if (kind == 0) event.stack = static_cast<StackId>(random() % 1000);
    } else {
      // The kind 40 is one that a later release might add.
      event.kind = kind == 9 ? EventKind::map : kind == 10 ? static_cast<EventKind>(40) : EventKind::allocate;
      if (kind > 17) event.kind = EventKind::object_allocate;
      event.size = random() >> (20 + random() % 44);
      event.placement = static_cast<Placement>(random() % 4);
      event.usable =
          random() % 2 == 0 ? columns::least_usable(event.size, event.placement) : event.size + random() % 40;
      event.stack = static_cast<StackId>(random() % 100001);
      event.alignment_log2 = random() % 8 == 0 ? random() % 30 : 0;
    }
    events.push_back(event);
  }
  return events;
}

std::string encode_chunk(EventEncoder& encoder, const std::vector<Event>& events) {
  for (const Event& event : events) encoder.add(event);
  const std::vector<std::string> parts = encoder.take();
  return std::accumulate(parts.begin(), parts.end(), std::string());
}

std::vector<Event> decode_chunk(std::string raw, size_t count, const EventBounds& bounds = kRoomyBounds) {
  EventDecoder decoder(std::move(raw), count, bounds);
  std::vector<Event> events(count);
  for (size_t done = 0; done < count;)
    done += decoder.read(std::span(events).subspan(done, std::min<size_t>(777, count - done)));
  return events;
}

TEST(EventCodec, EveryChunkDecodesAloneToWhatWasEncoded) {
  EventEncoder encoder;
  EXPECT_TRUE(rc::check([&](uint64_t seed) {
    std::vector<Event> events = random_events(seed, 1 + seed % 2000);
    const uint64_t start = encoder.time();
    for (Event& event : events) event.time += start;
    RC_ASSERT(decode_chunk(encode_chunk(encoder, events), events.size()) == events);
  }));
}

TEST(EventCodec, AFullChunkDecodes) {
  EventEncoder encoder;
  const std::vector<Event> events = random_events(1, EventEncoder::kCapacity);
  EXPECT_TRUE(decode_chunk(encode_chunk(encoder, events), events.size()) == events);
}

TEST(EventCodec, TimeNeverGoesBack) {
  EventEncoder encoder;
  const std::vector<Event> decoded = decode_chunk(encode_chunk(encoder, {{.time = 50}, {.time = 20}, {.time = 70}}), 3);
  EXPECT_EQ(decoded[1].time, 50U);
  EXPECT_EQ(decoded[2].time, 70U);
}

TEST(EventCodec, RefusesIndexesOfRecordsThatTheLogLacks) {
  const Event faulty[] = {{.stack = StackId{6}},
                          {.thread = ThreadId{2}},
                          {.size = 1, .kind = EventKind::mark},
                          {.size = 1, .kind = EventKind::residency},
                          {.usable = 1, .kind = EventKind::pool_release},
                          {.address = limits::kAddressEnd - 8, .size = 16, .usable = 16}};
  for (const Event& event : faulty) {
    EventEncoder encoder;
    EXPECT_THROW(decode_chunk(encode_chunk(encoder, {event}), 1, {2, 5, 1, 1, 1}), FormatError);
  }
}

TEST(EventCodec, RefusesAChunkWithFewerEventsThanItClaims) {
  EventEncoder encoder;
  EXPECT_THROW(decode_chunk(encode_chunk(encoder, random_events(2, 100)), 101), FormatError);
}

}  // namespace
}  // namespace mprofiler::logformat
