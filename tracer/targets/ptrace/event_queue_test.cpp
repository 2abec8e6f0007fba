#include "tracer/targets/ptrace/event_queue.h"

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include "logformat/log/log_reader.h"

namespace mprofiler::tracer {
namespace {

using logformat::Event;
using logformat::EventKind;

class Queueing : public testing::Test {
 protected:
  using Logged = std::vector<std::pair<EventKind, uint64_t>>;

  static Event release(logformat::ThreadId thread, uint64_t address) {
    return {.address = address, .thread = thread, .kind = EventKind::release, .call = logformat::Call::realloc};
  }

  Logged logged() {
    recording.log().close();
    const logformat::LogReader log("/proc/self/fd/" + std::to_string(file.get()));
    std::vector<Event> all(log.count(logformat::kEventChunk));
    for (const auto& chunk : log.chunks(logformat::kEventChunk)) {
      log.decode_events(chunk)->read(std::span(all).subspan(chunk.first));
    }
    Logged events;
    for (const Event& event : all) {
      if (comes_from_target(event.kind)) events.emplace_back(event.kind, event.address);
    }
    return events;
  }

  Descriptor file{memfd_create("log", MFD_CLOEXEC)};
  Recording recording{{}, {"test"}, Descriptor(dup(file.get()))};
  EventSink sink{recording};
  ProcessImage image{sink, {.pid = static_cast<uint32_t>(getpid())}};
  logformat::ThreadId first = image.add_thread(1001, 0), second = image.add_thread(1002, 0);
  EventQueue queue{image};
};

TEST_F(Queueing, KeepsTheOrderOfTheCallsWhicheverIsDecidedFirst) {
  queue.add_undecided(release(first, 16));
  queue.add_undecided(release(second, 32));
  queue.decide(second, true);
  queue.add(release(second, 48));
  EXPECT_EQ(queue.fork_position(), 0U);
  queue.decide(first, false);
  EXPECT_EQ(queue.fork_position(), 3U);
  EXPECT_EQ(logged(), (Logged{{EventKind::failed_realloc, 16}, {EventKind::release, 32}, {EventKind::release, 48}}));
  EXPECT_EQ(recording.lost_events(), 0U);
}

TEST_F(Queueing, ACallThatNeverReturnedCountsAsDone) {
  queue.add_undecided(release(first, 16));
  queue.add_undecided(release(first, 32));
  queue.decide(first, false);
  EXPECT_EQ(logged(), (Logged{{EventKind::release, 16}, {EventKind::failed_realloc, 32}}));
}

TEST_F(Queueing, GoesOnPastAStuckCallAndCountsAWrongGuessAsLost) {
  constexpr uint64_t kMany = 70'000;
  queue.add_undecided(release(first, 16));
  for (uint64_t call = 0; call < kMany; ++call) queue.add(release(second, 32));
  EXPECT_EQ(queue.fork_position(), kMany + 1);
  queue.decide(first, false);
  EXPECT_EQ(recording.lost_events(), 1U);
}

}  // namespace
}  // namespace mprofiler::tracer
