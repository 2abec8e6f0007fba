#include <gmock/gmock.h>

#include <random>

#include "logformat/log/log_reader.h"
#include "tracer/sources/rings/fake_process.h"

namespace mprofiler::tracer {
namespace {

using logformat::Call;
using logformat::Event;
using logformat::EventKind;
using ring::Type;

class Collecting : public testing::Test {
 protected:
  // The last rings are small ones, so that they wrap.
  static constexpr uint32_t kRings = 36;
  // Too large for a step.
  static constexpr uint64_t kStart = 1ULL << 40;

  Collecting() {
    for (uint32_t ring = 0; ring < kRings; ++ring) {
      process.commit(ring, {ring::first_word(Type::thread, 3), 1000 + ring, 0});
    }
  }

  void release(uint32_t ring, uint32_t order, Call call = Call::free) {
    process.commit_at(ring, kStart + order, {ring::first_word(Type::release, ring::pack_details(call, {}, 0)), order});
  }

  void move_break(uint32_t ring, uint32_t order) {
    const uint32_t details = ring::pack_details(Call::none, {}, static_cast<uint32_t>(EventKind::brk));
    process.commit_at(ring, kStart + order, {ring::first_word(Type::event, details), order, 0, 0, 0});
  }

  std::vector<Event> events() {
    process.collector().finish();
    recording.log().close();
    const logformat::LogReader log("/proc/self/fd/" + std::to_string(file.get()));
    std::vector<Event> all(log.count(logformat::kEventChunk));
    for (const auto& chunk : log.chunks(logformat::kEventChunk))
      log.decode_events(chunk)->read(std::span(all).subspan(chunk.first));
    std::erase_if(all, [](const Event& event) { return !comes_from_target(event.kind); });
    return all;
  }

  std::vector<uint64_t> orders() {
    std::vector<uint64_t> addresses;
    for (const Event& event : events()) addresses.push_back(event.address);
    return addresses;
  }

  Descriptor file{memfd_create("log", MFD_CLOEXEC)};
  Recording recording{{}, {"test"}, Descriptor(dup(file.get()))};
  FakeProcess process{recording, kRings, false};
};

TEST_F(Collecting, MergesRingsInOrder) {
  std::mt19937 random(3);
  std::vector<uint64_t> expected;
  for (uint32_t order = 1; order <= 60000; ++order) {
    release(kRings - 1 - random() % 6, order);
    expected.push_back(order);
    if (random() % 200 == 0) process.collector().drain();
  }
  EXPECT_TRUE(orders() == expected);
  EXPECT_EQ(recording.lost_events(), 0U);
}

TEST_F(Collecting, MergesABacklogOnOtherThreadsAsItWouldItself) {
  constexpr uint32_t kEvents = 600'000, kEventsBetweenBreaks = 1000;
  std::mt19937 random(5);
  for (uint32_t order = 1; order <= kEvents; ++order) {
    const uint32_t ring = random() % 32;
    order % kEventsBetweenBreaks == 0 ? move_break(ring, order) : release(ring, order);
  }
  release(35, kEvents + 1, Call::realloc);
  const std::vector<Event> all = events();
  ASSERT_EQ(all.size(), kEvents + 1);
  uint64_t previous = 0;
  for (const Event& event : all) {
    ASSERT_EQ(event.address, ++previous);
    if (event.kind == EventKind::brk && event.address > kEventsBetweenBreaks) {
      ASSERT_EQ(event.size, event.address - kEventsBetweenBreaks);
    }
  }
  EXPECT_EQ(recording.lost_events(), 0U);
}

TEST_F(Collecting, DoesNotWaitForAThreadThatHasYetToCommit) {
  release(0, 1);
  release(0, 3);
  process.collector().drain();
  EXPECT_EQ(process.collector().events(), 2U);
  release(0, 4);
  release(1, 2);
  EXPECT_THAT(orders(), testing::ElementsAre(1, 3, 2, 4));
}

TEST_F(Collecting, HoldsLaterEventsBackUntilAReallocIsDecided) {
  release(0, 1, Call::realloc);
  release(1, 2);
  process.collector().drain();
  EXPECT_EQ(process.collector().events(), 0U);
  process.commit(0, {ring::first_word(Type::call_failed, 1)});
  const std::vector<Event> all = events();
  ASSERT_EQ(all.size(), 2U);
  EXPECT_EQ(all[0].kind, EventKind::failed_realloc);
  EXPECT_EQ(recording.lost_events(), 0U);
}

TEST_F(Collecting, GoesOnPastASuspendedReallocAndOwnsUpIfItGuessedWrong) {
  release(0, 1, Call::realloc);
  release(1, 2);
  process.collector().catch_up();
  EXPECT_EQ(process.collector().events(), 2U);
  process.commit(0, {ring::first_word(Type::call_failed, 1)});
  process.collector().drain();
  EXPECT_EQ(recording.lost_events(), 1U);
}

TEST_F(Collecting, ServesARequestAfterTheEarlierEventsOfAllThreads) {
  process.commit(0, {ring::first_word(Type::mark, 2), 'x'});
  process.collector().drain();
  release(1, 1);
  std::string served;
  process.collector().serve_requests(
      [&](const RingRequest& request) { served = request.text + std::to_string(process.collector().events()); });
  EXPECT_EQ(served, "x1");
  EXPECT_EQ(process.header(0).served, 1U);
}

TEST_F(Collecting, KeepsWhatCameBeforeNonsenseAndCountsTheLoss) {
  release(0, 1);
  process.commit_at(0, kStart + 2, {ring::first_word(Type::allocate, 0), 0x1000, 999 /* a stack slot never defined */});
  release(0, 3);
  EXPECT_THAT(orders(), testing::ElementsAre(1));
  EXPECT_GT(recording.lost_events(), 0U);
}

}  // namespace
}  // namespace mprofiler::tracer
